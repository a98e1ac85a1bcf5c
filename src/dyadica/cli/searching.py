"""Commands that search documents."""
