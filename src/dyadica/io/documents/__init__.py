"""Documents from files, frames and lists."""
