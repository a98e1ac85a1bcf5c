"""What is known of the items: their names, their catalogue, and which may be listed."""
