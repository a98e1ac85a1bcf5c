"""Events of users and items, from files, frames and lists."""
