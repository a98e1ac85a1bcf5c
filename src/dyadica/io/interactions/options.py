"""What a user may say about a source of interactions."""

from collections.abc import Mapping
from dataclasses import dataclass

from dyadica.io.interactions.kinds import Weights, parse_weights
from dyadica.io.options import Options
from dyadica.io.tabular.tables import TableOptions
from dyadica.messages import check_choice, check_number

ROLES = "user", "item", "rating", "count", "event", "order", "date", "title"
LAYOUTS = "auto", "table", "lists", "baskets", "grid"


@dataclass(frozen=True)
class EventOptions(Options):
    subject = "interactions"

    user_col: str | None = None
    item_col: str | None = None
    rating_col: str | None = None
    count_col: str | None = None
    event_col: str | None = None
    order_col: str | None = None
    date_col: str | None = None
    title_col: str | None = None
    layout: str = "auto"
    unrated: float | None = None  # the rating that stands for "seen, not rated"
    event_weights: Mapping[str, float | str] | str | None = None
    encoding: str = "utf-8"
    header: bool | None = None

    def __post_init__(self) -> None:
        check_choice("layout", self.layout, LAYOUTS)
        if self.unrated is not None:
            check_number("unrated", self.unrated, -1e15, 1e15)
        parse_weights(self.event_weights)

    @property
    def weights(self) -> Weights:
        return parse_weights(self.event_weights)

    @property
    def roles(self) -> dict[str, str | None]:
        return {role: getattr(self, f"{role}_col") for role in ROLES}

    @property
    def table_options(self) -> TableOptions:
        names = [str(name) for name in self.roles.values() if name]
        return TableOptions(self.encoding, self.header, names, spaces=True)
