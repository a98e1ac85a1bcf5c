"""The operations that touch the data, and the threads and devices that run them."""
