"""Colours that people with any common colour blindness can tell apart (Okabe and Ito's)."""

BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#b8c0cc"
DISTINCT = (BLUE, "#e69f00", "#009e73", "#cc79a7", "#56b4e9", ORANGE, "#8c8c8c")
# No palette keeps dozens of groups apart, so shape changes too: 42 pairs before one repeats.
SHAPES = {"circle": "o", "square": "s", "triangle": "^", "diamond": "D", "plus": "P", "star": "*"}


def colour_of(group: int) -> str:
    return DISTINCT[group % len(DISTINCT)]


def shape_of(group: int) -> str:
    return list(SHAPES)[group // len(DISTINCT) % len(SHAPES)]
