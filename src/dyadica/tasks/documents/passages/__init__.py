"""Long documents as passages: cutting them, and answering by document all the same."""
