"""Topics, clusters and labels from embeddings of the documents."""
