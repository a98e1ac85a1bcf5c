"""Notes on encoders and embeddings, and on levels of k."""

from dyadica.messages.wording.templates import choice, warning

_SAMPLED = (
    "a sample of {sample:text}, and estimated the rest from their words. On held-out texts the "
    "estimates have a cosine of {fit:.2f} with the encoder's own"
)
_EVERY = "--set sample=all encodes every text."

WORDINGS = {
    "other_levels": choice("Also worth a look: {levels:list}.", public=True),
    "like_no_label": warning(
        "No label for {documents:document} unlike the examples of any (--least-fit 0 labels all)."
    ),
    "overlap_unknown": warning(
        "This model holds no documents, so it cannot tell if some of these were in an earlier "
        "file. Any that were now count twice."
    ),
    "terms_of_one_document": choice(
        "Left out {terms:term} that only one document has, though in several passages (--min-df)."
    ),
    "short_texts": choice(
        "These texts are short, so few of them share a word. --embed groups them by meaning."
    ),
    "mixed_languages": choice(
        "These texts are in {languages} languages, which words alone will keep apart. "
        "--embed groups them by meaning, across languages."
    ),
    "search_without_encoder": warning(
        "This model has your own vectors and no encoder, so a text is searched by its words."
    ),
    "vectors_by_id": choice("Matched {vectors:vector} to the documents by {column!r}."),
    "vectors_by_row": choice(
        "The vectors have no ids, so they were matched to the documents by row."
    ),
    "encoded_all": choice(
        "The encoder {encoder} reads every text.", "The encoder read every text."
    ),
    "encoded_sample": choice(
        f"Ran {{encoder}} on {_SAMPLED}. {_EVERY}", f"Ran the encoder on {_SAMPLED}."
    ),
    "encoded_sample_poorly": warning(
        f"Ran {{encoder}} on {_SAMPLED}, which is poor. {_EVERY}",
        f"Ran the encoder on {_SAMPLED}, which is poor.",
    ),
}
