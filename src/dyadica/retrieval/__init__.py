"""Finding the documents most like a query, with or without a topic model."""
