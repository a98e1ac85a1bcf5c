"""Topics and clusters in a pile of documents."""
