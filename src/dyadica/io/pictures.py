"""Picture files as one stack of equal pictures, with values from 0 to 255."""

import io
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from dyadica.engine.devices import check_memory
from dyadica.io import files
from dyadica.io.sources import Skipped
from dyadica.messages import InputError, counted, say

FORMATS = ("PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP", "PPM")  # none runs an outside program
SUFFIXES = {".png", ".jpg", ".jpeg", ".gif", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm"}
LONGEST_SIDE = 128  # unless a size is asked for: a folder of photographs would not fit in memory
Size = tuple[int, int]  # width, height


def is_picture(path: Path) -> bool:
    return files.suffix_of(path) in SUFFIXES


def _opened(path: Path, side: int) -> tuple[Image.Image, Size]:
    """The upright picture in grey or RGB, cut down to about `side` pixels, and its full size."""
    with warnings.catch_warnings(action="error", category=Image.DecompressionBombWarning):
        picture: Image.Image = Image.open(io.BytesIO(files.read_bytes(path)), formats=FORMATS)
    picture = ImageOps.exif_transpose(picture)
    if picture.mode.startswith("I"):  # 16 bits, which Pillow's own conversion would clip
        picture = Image.fromarray(np.asarray(picture, np.float32) / 257)
    elif picture.has_transparency_data:
        paper = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(paper, picture.convert("RGBA"))
    if picture.mode not in ("F", "L"):
        picture = picture.convert("RGB")
    return picture.reduce(max(1, min(picture.size) // (2 * side))), picture.size


def _values(picture: Image.Image, size: Size) -> np.ndarray:
    """Height x width x 1 or 3. Bilinear weights are positive, so no value turns negative."""
    values = np.atleast_3d(np.asarray(picture.resize(size, Image.Resampling.BILINEAR), np.float32))
    return values[..., :1] if (values == values[..., :1]).all() else values


def _common_size(sizes: list[Size]) -> Size:
    width, height = Counter(sizes).most_common(1)[0][0]
    if (scale := LONGEST_SIDE / max(width, height)) >= 1:
        return width, height
    size = max(1, round(width * scale)), max(1, round(height * scale))
    say("pictures_shrunk", width=size[0], height=size[1])
    return size


def read_pictures(
    paths: dict[Path, str], size: Size | None, colour: bool | None, skipped: Skipped
) -> tuple[list[str], np.ndarray]:
    """Names, and pictures x height x width, with a last axis of 3 if they are in colour."""
    opened = {}
    for path, name in paths.items():
        try:
            opened[name] = _opened(path, max(size or [LONGEST_SIDE]))
        except Exception:  # decoders raise kinds of their own
            skipped.add([path], "not a readable picture")
    skipped.report()
    if not opened:
        raise InputError("There is no readable picture among those files.")
    sizes = [full for _, full in opened.values()]
    size = size or _common_size(sizes)
    if odd := sum(abs(w * size[1] - h * size[0]) > max(w, h) for w, h in sizes):
        say("pictures_stretched", pictures=odd, width=size[0], height=size[1])
    what = f"Reading {counted(len(opened), 'picture')} at {size[0]}x{size[1]}"
    check_memory(8 * len(opened) * size[0] * size[1] * (3 if colour else 1), what)
    values = [_values(picture, size) for picture, _ in opened.values()]
    if any(picture.shape[2] == 3 for picture in values) if colour is None else colour:
        return list(opened), np.stack([np.broadcast_to(v, (*v.shape[:2], 3)) for v in values])
    return list(opened), np.stack([picture.mean(axis=2) for picture in values])
