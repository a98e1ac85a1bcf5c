"""Notes on how a source was read."""

from dyadica.messages.wording.templates import choice, warning

_CHOOSE_LAYOUT = "Choose with --layout images or --layout cube (layout= in Python)."

WORDINGS = {
    # Files and tables
    "skipped_files": warning(
        "Skipped {count:file} ({cause}): {files:list}", "Skipped {count:file} ({cause})."
    ),
    "lines_above_table": choice(
        "{path}: passed over {lines:line} above the table.",
        "In one file: passed over {lines:line} above the table.",
    ),
    "rows_above_table": choice(
        "{path}: passed over {rows:row} above the table.",
        "In one file: passed over {rows:row} above the table.",
    ),
    "repeated_header": choice(
        "{path}: passed over {repeats:repeat} of the header.",
        "In one file: passed over {repeats:repeat} of the header.",
    ),
    "longest_sheet": warning(
        "{path}: read only its longest sheet, {sheet!r}.",
        "In one file: read only its longest sheet.",
    ),
    "longest_list": warning(
        "{path}: read only the records under {key!r}.",
        "In one file: read only one of its lists of records.",
    ),
    "rows_describe_columns": warning(
        "{path}: passed over {rows:row} under the header, describing the columns.",
        "In one file: passed over {rows:row} under the header, describing the columns.",
    ),
    "name_overruled": choice("The column {name!r} is not the {role}: it {cause}."),
    "dates_unread": warning("The dates would not be read. {cause}"),
    "columns": choice("Columns: {roles:list}."),
    "columns_with_unused": choice("Columns: {roles:list}; not used: {unused:quoted}."),
    # Documents
    "document_a_line": choice(
        "{path}: a document a line, with line numbers as ids.",
        "In one file: a document a line, with line numbers as ids.",
    ),
    "text_unused": warning(
        "Not read, though they hold much text: {names:quoted}. To join columns, repeat --text-col "
        "(a list for text_col= in Python).",
        "Further columns hold much text, and were not read.",
    ),
    "kept_columns": choice("Keeping {names:quoted} with the documents.", "Kept further columns."),
    "kept_columns_lacking": warning(
        "These documents lack {names:quoted}, which the model keeps, and so get blanks.",
        "Some documents lack a kept column.",
    ),
    "read_as_counts": choice("Read as ready counts: {documents:document} by {terms:term}."),
    "terms_are_numbers": warning(
        "The terms go by their numbers. Name them with --terms (terms= in Python)."
    ),
    "examples_incomplete": warning("Passed over {examples:example} without an id or a label."),
    # Interactions
    "read_as_grid": choice(
        "Read as a grid of {values}: {column!r} names the users, and the other columns are items.",
        "Read as a grid.",
    ),
    "read_as_grid_of_baskets": choice("Read as a grid of {values}: each column is an item.", True),
    "zeros_are_absent": choice("{share:.0%} of the cells are 0, so 0 means absent."),
    "read_as_lists": choice("Read each row as a user and then their items."),
    "read_as_baskets": choice("Read each row as one basket, numbered from {first}."),
    "items_in_cells": choice(
        "Each cell of {name!r} lists several items. To keep them whole: --layout table.",
        "Each cell lists several items.",
    ),
    "stray_rating": warning(
        "{share:.0%} of the ratings are {value:g}, apart from the others ({low:g} to {high:g}). "
        'If it means "seen, not rated", say --unrated {value:g} (unrated= in Python).'
    ),
    "seen_not_rated": choice('Took {rows:rating} of {value:g} as "seen, not rated".'),
    "event_kinds": choice(
        "Kinds of event, as rows x weight: {kinds:list}. Choose with --event-weights "
        "(event_weights= in Python).",
        "Weighed the events by their kinds.",
    ),
    "events_weightless": warning(
        "Left out {rows:row} of a kind that weighs nothing: {kinds:quoted}.",
        "Left out {rows:row} of a kind that weighs nothing.",
    ),
    "rows_incomplete": warning("Left out {rows:row} with no {role}.", public=True),
    "events_resent": warning(
        "Passed over {rows:row} that an earlier file had already: the same file, orders or moments."
    ),
    "documents_resent": warning("Passed over {documents:document} that the model has already."),
    "edges_resent": warning("Passed over these edges, which the model has been given already."),
    "orders_are_users": choice("No row has a user, so each order stands for one."),
    "guests_orders": choice("{rows:row} with an order and no user count as baskets only."),
    "ratings_repeated": choice("{rows:row} repeated a user and item: the latest rating counts."),
    "counts_repeated": choice("{rows:row} repeated a user and item: their counts add up."),
    "pairs_cancelled": warning("Left out {pairs:pair} whose counts come to zero or less."),
    "read_ratings": choice("Read {entries:rating} of {users:user} and {items:item}."),
    "read_pairs": choice("Read {entries:pair} of {users:user} and {items:item}."),
    "read_in_pieces": choice("Merged {rows:event} that came in {pieces:piece}."),
    # Graphs
    "read_as_adjacency": choice("Read as the adjacency matrix of {nodes:node}."),
    "read_as_network": choice("Read a graph of {nodes:node}. The edges' weights: {weights}."),
    "edges_incomplete": warning("Passed over {edges:edge} with a blank cell."),
    "loops": choice("Passed over {edges:edge} from a node to itself."),
    # Arrays and pictures
    "array_layout": choice("Took the array of shape {shape} as {layout}. " + _CHOOSE_LAYOUT, True),
    "array_chosen": choice(
        "{path}: read the array {name!r}. Choose with --array (array= in Python)."
    ),
    "id_column": choice(
        "Ids are in the column {name!r}. Choose with --id-col (id_col= in Python)."
    ),
    "columns_without_numbers": warning(
        "Left out {count:column} of text or dates: {names:quoted}.",
        "Left out {count:column} of text or dates.",
    ),
    "columns_no_measures": warning(
        "Left out {names:quoted}: ids, times or numbers of rows. To keep them: --id-col none.",
        "Left out columns of ids, times or numbers of rows.",
    ),
    "first_frame": warning(
        "{path}: read only the first of its {frames:frame}.",
        "In one file: read only the first of its {frames:frame}.",
    ),
    "pictures_scaled": choice("In {pictures:picture} of floats, took {white:g} for white."),
    "total_row": warning("Left out the last row, {name!r}.", "Left out the last row, a total."),
    "pictures_shrunk": choice(
        "Shrank the pictures to {width}x{height}. Choose with --size (size= in Python)."
    ),
    "pictures_stretched": warning(
        "Stretched {pictures:picture} of another shape to {width}x{height}."
    ),
}
