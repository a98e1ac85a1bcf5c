"""Notes on encoders and embeddings."""

from dyadica.messages.wording.templates import choice, warning

_SAMPLED = (
    "a sample of {sample:text}, and estimated the rest from their words. On held-out texts the "
    "estimates have a cosine of {fit:.2f} with the encoder's own"
)
_EVERY = "--set sample=all encodes every text."

WORDINGS = {
    "vectors_by_id": choice(
        "Matched the vectors to the documents by id; {unused:,} were left over."
    ),
    "vectors_by_row": choice(
        "The vectors have no ids, so they were matched to the documents by row."
    ),
    "encoded_all": choice("Encoded every text with {encoder}.", "Encoded every text."),
    "encoded_sample": choice(
        f"Ran {{encoder}} on {_SAMPLED}. {_EVERY}", f"Ran the encoder on {_SAMPLED}."
    ),
    "encoded_sample_poorly": warning(
        f"Ran {{encoder}} on {_SAMPLED}, which is poor. {_EVERY}",
        f"Ran the encoder on {_SAMPLED}, which is poor.",
    ),
}
