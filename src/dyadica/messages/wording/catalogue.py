"""Notes on a shop's catalogue and dates, and on filters by the catalogue's columns."""

from dyadica.messages.wording.templates import choice, warning

WORDINGS = {
    "read_catalogue": choice(
        "Read a catalogue of {items:item}: {roles:list}.",
        public="Read a catalogue of {items:item}.",
    ),
    "catalogue_lists": choice(
        "A cell of the catalogue may hold several values in {columns:quoted}."
    ),
    "catalogue_variants": choice(
        "Filled in {rows:variant} from the first row of the same product."
    ),
    "catalogue_rows_without_item": warning("Left out {rows:row} of the catalogue with no item."),
    "catalogue_repeats": warning(
        "The catalogue has several rows for {count:item}, such as {example!r}. Kept the last "
        "filled cell of each column.",
        public="The catalogue has several rows for {count:item}.",
    ),
    "catalogue_columns_unread": warning(
        "Left out {columns:quoted} of the catalogue: a cell may hold a value, or a list of them."
    ),
    "encoded_items": choice(
        "Encoded {texts:text} of items ({columns:list}) with {encoder}.",
        public="Encoded {texts:text} of items.",
    ),
    "item_texts_cut": choice(
        "The encoder read only the first {characters:,} characters of {texts:long text}."
    ),
    "dates_mostly_blank": warning(
        "The dates play no part in the recommendations: {blank:,} of {events:event} have none, "
        "and at least half must have one."
    ),
    "many_unknown_items": warning("Passed over {count:unknown item}, such as {example!r}."),
}
