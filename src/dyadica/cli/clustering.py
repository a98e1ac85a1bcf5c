"""Commands that group documents and nodes."""
