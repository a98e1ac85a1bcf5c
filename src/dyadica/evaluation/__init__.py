"""One splitter and one scorer for each job. `auto`, `evaluate` and reports all use them."""
