"""Keeping users' text from steering a terminal."""

import re

# Control characters, and the marks that reverse the direction of text.
CONTROLS = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"


def harmless(text: str) -> str:
    return re.sub(CONTROLS, "\ufffd", text)
