"""Notes on how text became counts."""

from dyadica.messages.wording.templates import choice, warning

WORDINGS = {
    "boilerplate": choice("Left out a shared header or footer in {documents:document}."),
    "read_documents": choice("Read {documents:document} with {terms:term}."),
    "read_documents_with_stop_words": choice(
        "Read {documents:document} with {terms:term}, without {languages} stop words.", public=True
    ),
    "streamed_documents": choice(
        "Read {documents:document} ({distinct:,} distinct) with {terms:term}, in {pieces:piece}. "
        "The model will not hold the documents."
    ),
    "empty_documents": warning("No usable words, and so no topic, in {documents:document}."),
    "copies": choice("The fit counts repeated documents once; {copies:,} more keep their rows."),
    "unknown_words": warning("Passed over {words:word} that the model does not know."),
}
