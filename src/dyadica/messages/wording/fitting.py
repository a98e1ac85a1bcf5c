"""Notes on what a fit or an update chose."""

from dyadica.messages.wording.templates import choice, warning

WORDINGS = {
    # Format 1 kept its notes as sentences.
    "text": choice("{text}"),
    # Any fit
    "resuming": choice("Resuming from {path}.", "Resumed from a checkpoint."),
    "checkpoint_damaged": warning("{path} is damaged, so that fit starts again."),
    "worker_lost": warning("A Dask worker was lost. Starting the fit again on those that remain."),
    "worker_replaced": warning(
        "A Dask worker was lost. Another took its blocks over, and repeated {steps:step}."
    ),
    "chose_k": choice(
        "Chose k = {k}, of {tried:value} from {least} to {most}: the largest whose {measure}, "
        "{score:.3f}, is about as good as any.",
        public=True,
    ),
    # Matrices
    "graph_in_parts": warning(
        "The graph falls into {parts:,} parts, and only the {k} largest are told apart. "
        "More neighbours may join them."
    ),
    "rows_without_neighbours": warning(
        "No neighbour, and so an arbitrary cluster, for {rows:row}."
    ),
    "variance_not_reached": warning(
        "These {k} components explain less than {share:g} of the variance."
    ),
    "rank_too_low": warning(
        "The error was still falling at rank {rank}, the highest tried. Try higher ranks."
    ),
    # Topics and clusters
    "chose_topics": choice(
        "Chose {k:topic}: each must lower the perplexity of held-out words by {worth:.1%}. "
        "Perplexity by k was {perplexities:list}.",
        public=True,
    ),
    "topics_pruned": choice("The prior kept {k:topic}, of at most {most}."),
    "seed_words_absent": warning("These seed words do not occur in the corpus: {words:list}."),
    "empty_clusters": warning("Only {filled} of the {k} clusters have documents. Try a smaller k."),
    "added_documents": choice("Added {documents:document} and {terms:term}."),
    "misfits": warning(
        "No {group} for {texts:text} with a fit under {least:g}, where 1 is typical "
        "(--set least_fit=0 at the fit).",
        public=True,
    ),
    "counts_estimated": choice(
        "The shares and the numbers of documents are estimates, from a sample of {sample:,}."
    ),
    "counts_carried_over": warning(
        "The model holds no documents to count again, so their numbers may now be too low."
    ),
    "merged": choice("Merged {others:list} into {group} {first}.", public=True),
    "split": choice("Split {group} {number} into {parts:list}.", public=True),
    "dropped": choice(
        "Dropped {numbers:list}, which leaves no {group} for {documents:more document}.",
        public=True,
    ),
    # Communities and parts
    "read_graph": choice("Read {nodes:node} and {edges:edge}."),
    "nodes_without_edges": warning("No edge, and so no community, for {nodes:node}."),
    "read_samples": choice("Read {samples}. The model is {model}.", public=True),
    # Recommenders
    "items_without_titles": warning("No title for {items:item}."),
    "chose_blend": choice(
        "Recommending by {model}: validation {metric} {score:.3f}, against {popular:.3f} for "
        "popularity.",
        public=True,
    ),
    "chose_blend_in_time": choice(
        "Recommending by {model}: validation {metric} {score:.3f}, against {recent:.3f} for recent "
        "bestsellers and {popular:.3f} for popularity.",
        public=True,
    ),
    "too_few_to_learn": choice(
        "Recommending by blend, with its usual weights: learning them takes {users} users with two "
        "items each, some of whom go on to take a new one."
    ),
    "learning_in_time": choice("Learning from the latest {folds:period} of {length}.", public=True),
    "learning_by_position": choice(
        "Learning from each user's latest visits, {visits:visit} at a time, without the calendar."
    ),
    "learning_by_chance": choice("Learning from a random fifth of some users' items."),
    "sample_within_memory": choice(
        "To stay within its memory, the blend learns its weights from {share:.0%} of the users. "
        "Its signals come from them all."
    ),
    "rank_within_memory": choice(
        "To stay within its memory, the signal {signal} has a rank of {rank:,} in place of "
        "{wanted:,}.",
        public=True,
    ),
    "ease_beyond_memory": choice(
        "To stay within its memory, the blend leaves out the signal ease."
    ),
    "chose_penalty": choice(
        "ALS has a penalty of {penalty:g}, the best of {tried} on a validation split: {metric} "
        "{score:.3f}, against {usual:.3f} for the usual one.",
        public=True,
    ),
    "blend_on_driver": choice("The data is in this process's memory, so the blend is fitted here."),
    "repeat_shop": choice(
        "Customers buy the same things again: {share:.0%} of what returning customers took lately "
        'was a repeat. Lists leave repeats out; for "buy it again", add --repeat (repeat=True in '
        "Python)."
    ),
    "retired_items": choice("Stopped selling: {items:item}, which `related` leaves out."),
    "time_ignored": warning("The dates play no part in the recommendations. {cause}"),
    "gaps_closed": choice(
        "Passed over {gaps:long gap} with no events, of up to {days:,.1f} days, as if shut."
    ),
    "unsold_items": choice(
        "The catalogue adds {items:item} with no sales, which a blend can rank."
    ),
    "charges": choice(
        "Never recommending {count:item} that seem to be charges: {titles:quoted}. To list them: "
        '--never none (never="none" in Python).',
        "Never recommending {count:item} that seem to be charges.",
    ),
    "withdrawn_items": warning(
        "No longer recommending {items:item} that the catalogue had, and the new one lacks."
    ),
    "outgrown": choice(
        "The data has doubled since the blend was learned, so it is learned afresh."
    ),
    "items_not_in_catalogue": warning("The catalogue lacks {items:item} of the data."),
    "chose_rater": choice(
        "Predicting ratings by {model}: validation RMSE {error:.3f}, against {baseline:.3f} for "
        "biases alone.",
        public=True,
    ),
    "portable_ranker": choice(
        "Recommending by {ranker}: not every model can run this way.", public=True
    ),
    "portable_rater": choice(
        "Predicting ratings by {rater}: not every model can run this way.", public=True
    ),
    "bots": warning(
        "Items' neighbours leave out {users:user} with {items:,} items or more, which is far "
        "beyond anyone else. They still get recommendations."
    ),
    "anonymised": choice(
        "Without the data, the model leaves out {items:item} and any pair of items that fewer than "
        "{least} users share."
    ),
    "item_withheld": warning(
        "The model has no item {item}. It was saved without its data, and so without the items "
        "that fewer than {least} users took.{suggestion}"
    ),
    "updated_recommender": choice("The model now has {summary}.", public=True),
}
