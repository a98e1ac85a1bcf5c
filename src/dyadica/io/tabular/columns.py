"""What columns are called, and their cells as ids and numbers."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

import polars as pl

from dyadica.messages import InputError, Note, listing, say

_PEOPLE = (
    "user customer cust client member buyer shopper visitor account reader viewer listener person"
)
_PEOPLE += " reviewer rater subscriber"
_THINGS = (
    "item product prod movie film book article song track artist video place venue game app recipe"
)
_THINGS += " business course lineitem"


def _identifiers(nouns: str) -> list[str]:
    """Tiers of names for a thing: its id, then the bare noun, then its name."""
    endings = "id key no nr number code", "", "name title"
    return [" ".join(n + e for n in nouns.split() for e in tier.split(" ")) for tier in endings]


# For each role, tiers of names without case or punctuation. An earlier tier wins.
NAMES = {
    "user": [*_identifiers(_PEOPLE), "uid cid email userpseudoid"],
    "item": [
        _identifiers(_THINGS)[0] + " sku isbn asin stockcode",
        *_identifiers(_THINGS)[1:],
        "iid pid itemdescription title description items products goods",
    ],
    "rating": ["rating ratings stars starrating bookrating userrating", "score grade overall vote"],
    "count": ["quantity qty units count plays playcount purchases clicks views", "weight times"],
    "event": [
        "eventtype eventaction behavior behaviour behaviortype behaviourtype action actiontype "
        "interaction interactiontype activitytype",
        "event eventname activity",
        "type kind transactiontype",
    ],
    "order": _identifiers("order basket invoice transaction receipt cart session")[:2],
    "date": [
        "date datetime timestamp",
        "time created createdat published publishedat publishdate orderdate invoicedate "
        "purchasedate reviewdate eventtime eventtimestamp unixreviewtime",
        "year",
    ],
    "id": ["id docid documentid", "uuid key filename file path", "index"],
    "text": [
        "text body content contents fulltext tokens",
        "document doc review reviewtext comment comments message abstract tweet feedback",
        "description summary",
    ],
    "title": ["title headline subject", "name " + _identifiers(_THINGS)[2]],
    "item title": [_identifiers(_THINGS)[2], "title", "description itemdescription"],
    "label": ["label", "category class group topic newsgroup", "labels topics categories tags"],
    "source": ["source from src"],
    "target": ["target to dst"],
    "weight": ["weight weights", "strength", "count", "value"],
    "term": ["term word token lemma feature terms words"],
    "frequency": ["count n freq frequency value"],
}
# After those, longer names that end with one of these words, as "Variant SKU" does.
LAST_WORDS = {
    "user": "email",
    "item": "sku isbn asin",
    "count": "quantity qty",
    "text": "text body",
}
_TIERS = {role: [set(tier.split()) for tier in tiers] for role, tiers in NAMES.items()}
# The others are too often words of the data to mark a header.
_MARKING = _TIERS.keys() - {"weight", "term", "frequency", "event"}
_KNOWN = set().union(*(tier for role in _MARKING for tier in _TIERS[role]))
# Most names end in none of these, and need no closer look.
_ENDINGS = {
    role: tuple({name[-2:] for name in " ".join([*tiers, LAST_WORDS.get(role, "")]).split()})
    for role, tiers in NAMES.items()
}
_EVERYDAY = {*_THINGS.split(), "key", "file", "basket", "cart", "time", "to", "from"}
_EVERYDAY -= {"item", "product"}
NONE = "none"
ROLE_NOTES = "columns", "columns_with_unused"
JOINED = " + "  # between the columns of one text, in a note
WHOLE_FLOAT = r"^\d+\.0$"
MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?", "\\n"]


@lru_cache(maxsize=1 << 16)
def plain(name: str | None) -> str:
    """A column's name without case, punctuation, a unit in brackets or a type after a colon."""
    return re.sub(r"\(.*\)\s*$|:\w+$|[\W_]", "", str(name).casefold())


def known_names(cells: Iterable[str | None], given: Iterable[str] = ()) -> int:
    """How many of these cells read as column names. One everyday noun alone may well be data."""
    asked = {plain(name) for name in given if not name.isdigit()}
    names = (plain(cell) for cell in cells if cell is not None and len(cell) < 200)
    found = [name for name in names if name in _KNOWN or name in asked]
    return 0 if len(found) == 1 and found[0] in _EVERYDAY - asked else len(found)


def choose_with(role: str) -> str:
    return f"--{role}-col ({role}_col= in Python)"


def given_column(names: Sequence[str], role: str, given: str) -> str | None:
    """The column that the user means by a name or a place, or None for "none"."""
    given = str(given)
    matches = [n for n in names if n == given] or [n for n in names if plain(n) == plain(given)]
    if len(matches) == 1:
        return matches[0]
    if given.lower() == NONE:
        return None
    if given.isdecimal() and 1 <= int(given) <= len(names):
        return names[int(given) - 1]
    raise InputError(f"There is no {role} column {given!r}. The columns are {listing(names)}.")


def named_for(role: str, names: Sequence[str]) -> list[list[str]]:
    """The names that suggest a role, in tiers from the most telling down."""
    known = [(name, bare) for name in names if (bare := plain(name)).endswith(_ENDINGS[role])]
    tiers = [[name for name, bare in known if bare in tier] for tier in _TIERS[role]]
    words = tuple(LAST_WORDS.get(role, "").split())
    ending = re.compile(rf"([\W_]|(?<=[a-z])(?=[A-Z]))(?i:{'|'.join(words)})$")
    longer = [name for name, bare in known if bare.endswith(words) and ending.search(name)]
    return [*tiers, [name for name in longer if not any(name in tier for tier in tiers)]]


def is_named_for(name: str, *roles: str) -> bool:
    return any(any(named_for(role, [name])) for role in roles)


def ends_with_id(name: str) -> bool:
    return name.lower().endswith("id") and bool(re.search(r"(?i:[\W_]id)$|[a-z]I[dD]$", name))


def say_roles(found: Mapping[str, str | None], names: Sequence[str] = ()) -> None:
    """Note the column for each role, and which of the table's names have none."""
    roles = [f"{role} = {name}" for role, name in found.items() if name is not None]
    if not roles:
        return
    if unused := [name for name in names if name not in (*found.values(), "index")]:
        say("columns_with_unused", roles=roles, unused=unused)
    else:
        say("columns", roles=roles)


def roles_said(notes: Sequence[Note]) -> dict[str, str]:
    """The column for each role, from the first note that `say_roles` made."""
    listed = (note.figures["roles"] for note in notes if note.kind in ROLE_NOTES)
    first = next((roles for roles in listed if isinstance(roles, list)), [])
    found = {role: name for role, _, name in (str(said).partition(" = ") for said in first)}
    has_no_users = any(note.kind == "orders_are_users" for note in notes)
    return found | {"user": NONE} if has_no_users else found


def as_ids(column: pl.Series, keep_type: bool) -> pl.Series:
    """Ids as text without surrounding spaces, blank ones null. A frame's own stay as they are."""
    if column.dtype.is_nested() or column.dtype == pl.Object:
        raise InputError(f"Column {column.name!r} holds {column.dtype} values, which are no ids.")
    if column.dtype.is_float():  # whole numbers, once a blank has made their column float
        column = column.fill_nan(None)
        if ((column == column.floor()) & (column.abs() <= 2**53)).all():
            column = column.cast(pl.Int64)
    if keep_type and column.dtype.is_numeric():
        return column
    text = column.cast(pl.String)
    text = (text if keep_type else text.str.strip_chars()).replace("", None)
    # pandas writes 42 as 42.0 in a column that has a blank.
    whole = not keep_type and all(part.str.contains(WHOLE_FLOAT).all() for part in (text[:9], text))
    text = text.str.strip_suffix(".0") if whole else text
    return text if keep_type else one_spelling(text)


def spelt_twice(names: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Of distinct names, those that differ from another only in encoding, and their usual forms."""
    usual = names.str.normalize("NFC").str.replace_all("\xa0", " ")
    twice = usual.is_duplicated()
    return names.filter(twice), usual.filter(twice)


def one_spelling(text: pl.Series) -> pl.Series:
    """Join names that differ only in how an accent or a space is encoded. Others stay exact."""
    if text.dtype != pl.String or (text.str.len_bytes() == text.str.len_chars()).all():
        return text
    written, usual = spelt_twice(text.unique())
    return text.replace(written, usual) if len(written) else text


def _telling(mark: str, other: str) -> str:
    """Numbers that can only have this decimal mark, unlike 1,234 and 1.234."""
    grouped = rf"\d{{1,3}}([{other}]\d\d\d?)*[{other}]\d{{3}}"
    decimals = rf"\d*[{mark}](\d\d?|\d{{4,}})|(0|\d{{4,}}|{grouped})[{mark}]\d+"
    return rf"^[-+]?({decimals}|\d{{1,3}}([{other}]\d\d\d?)+[{other}]\d{{3}})([eE][-+]?\d+)?$"


def _bare(text: pl.Series) -> pl.Series:
    """Numbers without spacing, and with a plain minus, however accountants write it."""
    text = text.str.replace_all(r"[\s']", "").str.replace("−", "-")
    return text.str.replace(r"^\((.*)\)$|^(.*\d)-$", "-$1$2")


def telling_marks(text: pl.Series) -> dict[str, str]:
    """Each decimal mark that some cell clearly has, with the first such cell."""
    bare = _bare(text)
    found = {marks[0]: text.filter(bare.str.contains(_telling(*marks))) for marks in (".,", ",.")}
    return {mark: cells[0] for mark, cells in found.items() if len(cells)}


def _with_points(text: pl.Series, beside: Iterable[pl.Series]) -> pl.Series:
    """Without marks between thousands, and with a point for a decimal comma."""
    marks, text = telling_marks(text), _bare(text)
    if not marks and text.str.contains("[.,]").any():
        sample = [column.head(200) for column in beside if column.dtype == pl.String]
        marks = telling_marks(pl.concat(sample)) if sample else marks
    if len(marks) != 1:  # 3,5 and 4.5 in one column are clear, and 1,234 stays unread
        return text.str.replace(r"^([-+]?\d*),(\d\d?)$", "$1.$2")
    mark, other = ".," if "." in marks else ",."
    grouped = text.str.contains(rf"^[-+]?[1-9][\d{other}]*[{other}]\d{{3}}([{mark}]|$)")
    text = text.str.replace_all(f"[{other}]", "").zip_with(grouped.fill_null(False), text)
    return text.str.replace(f"[{mark}]", ".")


def parse_numbers(column: pl.Series, beside: Iterable[pl.Series] = ()) -> pl.Series:
    """Float64, with null for what is no number.

    If the column does not show what 1,234 or 1.234 means, the columns `beside` it may.
    """
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        return column.cast(pl.Float64).fill_nan(None)
    if column.dtype.is_nested():
        return pl.Series(column.name, [None] * len(column), pl.Float64)
    text = column.cast(pl.String)
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() > text.null_count() or (
        # Points may stand between thousands. The first cells mostly rule that out, and cheaply.
        text.head(100).str.contains(r"^[^.]*$|\.\d{3}$").all()
        and text.str.contains(".", literal=True).any()
    ):
        numbers = _with_points(text, beside).cast(pl.Float64, strict=False)
    return numbers.fill_nan(None)


def may_be_number(text: pl.Series) -> pl.Series:
    """Whether each cell is a number, whatever its points and commas turn out to mean."""
    return _bare(text).str.contains(r"^[-+]?[\d.,]*\d[\d.,]*([eE][-+]?\d+)?$").fill_null(False)


def is_blank(column: pl.Series) -> pl.Series:
    """Whether each cell is empty, or says that it is."""
    if column.dtype.is_nested():
        return column.is_null()
    opening = column.cast(pl.String).str.strip_chars().str.head(max(map(len, MISSING)) + 1)
    return opening.str.to_lowercase().is_in(MISSING).fill_null(True)


def as_numbers(column: pl.Series, beside: Iterable[pl.Series] = ()) -> pl.Series:
    """Float64 with null for a blank. Anything else that is no finite number is an error."""
    numbers = parse_numbers(column, beside)
    wrong = ~numbers.is_finite().fill_null(True)
    if numbers.null_count() > column.null_count():
        if column.dtype.is_nested():
            raise InputError(f"Column {column.name!r} holds {column.dtype} values, not numbers.")
        wrong |= numbers.is_null() & ~is_blank(column)
    if wrong.any():
        row = wrong.arg_true()[0]
        value = column[row]
        ambiguous = re.fullmatch(r"\s*-?\d{1,3},\d{3}\s*", str(value))
        cause = (
            "whose comma may mark thousands or decimals"
            if ambiguous
            else "which is no finite number"
        )
        raise InputError(f"Row {row + 1} of column {column.name!r} holds {value!r}, {cause}.")
    return numbers
