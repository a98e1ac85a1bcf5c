"""`--where`, as the mapping that Python takes."""

import re
from collections.abc import Iterable

from dyadica.messages import InputError

_CONDITION = re.compile(r"(?s)(.+?)(<=|>=|!=|==|=|<|>)(.+)")


def parse_where(conditions: Iterable[str] | None) -> dict[str, list[str]]:
    """From conditions such as "category=tea", "price<=5" and "colour!=red"."""
    where: dict[str, list[str]] = {}
    spellings: dict[str, str] = {}
    for condition in conditions or ():
        parts = _CONDITION.fullmatch(condition.strip())
        if parts is None or parts[3] == "=":
            raise InputError(
                f"--where takes COLUMN=VALUE, or one of != < <= > >= for the =; got {condition!r}. "
                'A shell needs quotes round a comparison, as in --where "price<=5".'
            )
        name, sign, value = (part.strip() for part in parts.groups())
        column = spellings.setdefault(name.casefold(), name)
        where.setdefault(column, []).append(value if sign in ("=", "==") else sign + value)
    return where
