"""Arrays as small PNG files, written out for a page to hold."""

import base64
import io

import numpy as np
from matplotlib import colormaps
from PIL import Image

LONGEST_SIDE = 480


def data_uri(values: np.ndarray, palette: str, most_bytes: float = 1e6) -> str:
    """Values from 0 to 1: height x width through a colour map, or height x width x 3 as RGB."""
    picture = Image.fromarray((255 * values.clip(0, 1)).round().astype(np.uint8))
    shrink = min(1, (most_bytes / values.size) ** 0.5, LONGEST_SIDE / max(picture.size))
    picture.thumbnail((max(1, picture.width * shrink), max(1, picture.height * shrink)))
    if values.ndim == 2 and palette != "gray":
        picture.putpalette(colormaps[palette](np.arange(256), bytes=True)[:, :3].tobytes())
    file = io.BytesIO()
    picture.save(file, "png")
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"


def to_peak(values: np.ndarray, signed: bool) -> np.ndarray:
    """At full contrast, from 0 to 1. Signed values have their zero in the middle."""
    values = values / (np.abs(values).max() or 1)
    return (values + 1) / 2 if signed else values
