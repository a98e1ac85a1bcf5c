"""Notes on queries and evaluations. No model file keeps these."""

from dyadica.messages.wording.templates import choice, warning

WORDINGS = {
    "unknown_ids": warning("Passed over {count:id} that the model lacks: {ids:quoted}."),
    "unknown_examples": warning("Passed over {count:example} that the model lacks: {ids:quoted}."),
    "unknown_items": warning("Passed over {count:unknown item}: {items:quoted}.{suggestion}"),
    "unknown_users": warning("{users:unknown user} got {got}."),
    "varied": choice(
        "Varied {lists:list}, so that at most {most} titles share a word. To rank by score alone: "
        "--no-vary (vary=False in Python)."
    ),
    "retired_left_out": choice(
        "Leaving out {items:item} that stopped selling. To list them too: --retired (retired=True "
        "in Python)."
    ),
    "unknown_pairs": warning("{pairs:pair} with an unknown user or item got the baseline."),
    "unknown_columns": warning("Passed over {columns:column} that the model does not know."),
    "empty_queries": warning(
        "No word that the model knows, and so no results, for {queries:quoted}."
    ),
    "no_such_value": warning("No {noun} has {value!r} as its {column!r}.{suggestion}"),
    "not_comparable": warning(
        "Left out {rows} whose {column!r} is no clear number, such as {example!r}."
    ),
    "no_row_matches": warning("No {noun} meets what was asked of {columns:quoted}."),
    "no_document_in_period": warning(
        "No document is from that time. The dates run from {first} to {last}."
    ),
    "no_document_passes": warning("No document passes all the filters at once."),
    "nothing_within_filters": warning(
        "Nothing like the query is among the {documents:document} that the filters leave."
    ),
    "exact_phrases": choice("Searching the {documents:document} with {phrases:quoted}."),
    "phrases_not_found": warning("No document{passing} has {phrases:quoted}, and so no results."),
    "quotes_as_text": choice(
        "Took the quotation marks in {queries:text} as punctuation, as in a pasted document. To "
        "require a phrase: --phrase (phrase= in Python)."
    ),
    "phrases_loosened": warning(
        "No document has {phrases:quoted} exactly. Searched for the words in any order."
    ),
    "phrases_need_texts": warning(
        "This model does not hold its documents' whole texts, so a phrase in quotation marks "
        "counts as its words. Fit it to the texts again to find phrases."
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
    "split_by_time": choice(
        "Split by time: fitting to {earlier:event} up to and including {cut}, and testing on the "
        "{later:,} after that, up to {end}."
    ),
    "split_by_last_event": choice(
        "Split by each user's last event, going by {basis}: {later:event} held out."
    ),
    "split_in_folds": choice("Averaging over {folds:random fold}. Notes are on the first."),
    "split_at_random": warning(
        "Holding out a random share of each user's items, and not the latest events. {reason}"
    ),
    "undated_events": warning("Left out {rows:row} with no date."),
    "test_users": choice(
        "Scoring lists of {n:,} for {users:user}, on {pairs:test pair}, {new_pairs:,} of them with "
        "an item that the training data lacks."
    ),
    "new_users_left_out": choice("Left out {users:test user} with no earlier event."),
    "new_users_scored": choice(
        "The training data lacks {users:test user}, to whom models give the most popular items."
    ),
    "lists_read": choice("Read {rows:row} of lists from {name}, ranked by {basis}."),
    "lists_and_split": warning(
        "Lists are comparable only if they were made from the training part alone. To be sure of "
        "that, divide the data yourself and name the later part with --test."
    ),
    "users_without_lists": warning(
        "{name} has no list for {users:,} of {tested:test user}, who score 0."
    ),
    "listed_repeats": warning(
        "Passed over {pairs:listed item} in {name} that the user already had. --repeat keeps them."
    ),
}
