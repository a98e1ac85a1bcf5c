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
    "columns": choice("Columns: {roles:list}."),
    "columns_with_unused": choice("Columns: {roles:list}; not used: {unused:quoted}."),
    # Documents
    "document_a_line": choice(
        "{path}: a document a line, with line numbers as ids.",
        "In one file: a document a line, with line numbers as ids.",
    ),
    "examples_incomplete": warning("Passed over {examples:example} without an id or a label."),
    # Interactions
    "read_as_grid": choice(
        "Read as a grid: {column!r} names the users, and the other columns are items.",
        "Read as a grid.",
    ),
    "read_as_lists": choice(
        "{path}: read each line as a user and then their items.",
        "In one file: read each line as a user and then their items.",
    ),
    "read_as_baskets": choice(
        "{path}: read each line as one basket, numbered from {first}.",
        "In one file: read each line as one basket, numbered from {first}.",
    ),
    "rows_incomplete": warning("Left out {rows:row} with no {role}.", public=True),
    "events_resent": warning(
        "Passed over {rows:row} that an earlier file had already: the same file, orders or moments."
    ),
    "guests_orders": choice("{rows:row} with an order and no user count as baskets only."),
    "ratings_repeated": choice("{rows:row} repeated a user and item: the latest rating counts."),
    "counts_repeated": choice("{rows:row} repeated a user and item: their counts add up."),
    "pairs_cancelled": warning("Left out {pairs:pair} whose counts come to zero or less."),
    "read_ratings": choice("Read {entries:rating} of {users:user} and {items:item}."),
    "read_pairs": choice("Read {entries:pair} of {users:user} and {items:item}."),
    "read_in_pieces": choice("Merged {rows:event} that came in {pieces:piece}."),
    # Graphs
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
    "total_row": warning("Left out the last row, {name!r}.", "Left out the last row, a total."),
    "pictures_shrunk": choice(
        "Shrank the pictures to {width}x{height}. Choose with --size (size= in Python)."
    ),
    "pictures_stretched": warning(
        "Stretched {pictures:picture} of another shape to {width}x{height}."
    ),
}
