"""Notes on queries and evaluations. No model file keeps these."""

from dyadica.messages.wording.templates import choice, warning

WORDINGS = {
    "unknown_ids": warning("Passed over {count:id} that the model lacks: {ids:quoted}."),
    "unknown_examples": warning("Passed over {count:example} that the model lacks: {ids:quoted}."),
    "unknown_items": warning("Passed over {count:unknown item}: {items:quoted}.{suggestion}"),
    "unknown_users": warning("{users:unknown user} got the most popular items."),
    "unknown_pairs": warning("{pairs:pair} with an unknown user or item got the baseline."),
    "unknown_columns": warning("Passed over {columns:column} that the model does not know."),
    "empty_queries": warning(
        "No word that the model knows, and so no results, for {queries:quoted}."
    ),
    "only_terms_kept": warning(
        "This model holds only its terms, and not every word of its documents: it was saved in "
        "format 1, or fitted to counts. Fit it to the texts again to find rare words and codes."
    ),
    "unlabelled_documents": warning("No usable words, and so no label, in {documents:document}."),
    "undated_documents": warning("Left out {documents:document} with no date."),
    "recent_documents": choice(
        "Comparing {recent:document} from {start} on with the {earlier:,} before.", public=True
    ),
    "wrote_rows": choice("Wrote {rows:row} to {path}."),
    "held_out_documents": choice(
        "Fitting to {documents:document}, with {held_out:,} held out, from {seeds:seed}."
    ),
    "search_queries": choice("Searching by {queries:document}, each left out of its own results."),
    "test_pairs_in_training": warning(
        "Left out {pairs:test pair} that the training data holds too."
    ),
}
