"""Picture files as one stack of equal pictures, with values from 0 to 255."""

import io
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps, ImageSequence

from dyadica.engine.devices import check_memory
from dyadica.io import files
from dyadica.io.sources import Skipped
from dyadica.messages import InputError, LimitError, counted, say

FORMATS = ("PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP", "PPM")  # none runs an outside program
SUFFIXES = {".png", ".jpg", ".jpeg", ".gif", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm"}
LONGEST_SIDE = 128  # unless a size is asked for: a folder of photographs would not fit in memory
Size = tuple[int, int]  # width, height


class _Page(NamedTuple):
    picture: Image.Image
    full_size: Size
    peak: float | None  # the greatest value, where the format does not say what white is


def is_picture(path: Path) -> bool:
    return files.suffix_of(path) in SUFFIXES


def _pages(path: Path) -> Iterator[Image.Image]:
    """Each page of a TIFF is a picture. Of an animation, the first frame is."""
    with warnings.catch_warnings(action="error", category=Image.DecompressionBombWarning):
        picture = Image.open(io.BytesIO(files.read_bytes(path)), formats=FORMATS)
    frames = getattr(picture, "n_frames", 1)
    if picture.format != "TIFF":
        if frames > 1 and picture.format != "MPO":  # a camera's further frames are previews
            say("first_frame", path=path, frames=frames)
        yield picture
        return
    check_memory(frames * picture.width * picture.height, f"Reading {frames:,} pages of {path}")
    yield from ImageSequence.Iterator(picture)


def _upright(picture: Image.Image, side: int) -> _Page:
    """The picture in grey or RGB, cut down to about `side` pixels."""
    has_no_white = picture.format == "TIFF" and picture.mode in ("F", "I")
    picture = ImageOps.exif_transpose(picture)
    peak = None
    if has_no_white:
        values = np.nan_to_num(np.asarray(picture, np.float32), posinf=0, neginf=0)
        picture = Image.fromarray(values)
        peak = float(np.abs(values).max())
    elif picture.mode.startswith("I"):  # 16 bits, which Pillow's own conversion would clip
        picture = Image.fromarray(np.asarray(picture, np.float32) / 257)
    elif picture.has_transparency_data:
        paper = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(paper, picture.convert("RGBA"))
    if picture.mode not in ("F", "L"):
        picture = picture.convert("RGB")
    return _Page(picture.reduce(max(1, min(picture.size) // (2 * side))), picture.size, peak)


def _white(pages: Iterable[_Page]) -> float:
    """The value that stands for white in pictures of floats: the first usual one that holds all.

    One scale serves them all, so that a dim picture stays dim.
    """
    peaks = [page.peak for page in pages if page.peak is not None]
    if not peaks:
        return 255
    white = next((usual for usual in (1, 255, 65_535) if max(peaks) <= 1.05 * usual), max(peaks))
    say("pictures_scaled", pictures=len(peaks), white=white)
    return white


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
            pages = [_upright(page, max(size or [LONGEST_SIDE])) for page in _pages(path)]
        except LimitError:
            raise
        except Exception:  # decoders raise kinds of their own
            skipped.add([path], "not a readable picture")
            continue
        for number, page in enumerate(pages, 1):
            opened[name if len(pages) == 1 else f"{name}#{number}"] = page
    skipped.report()
    if not opened:
        raise InputError("There is no readable picture among those files.")
    sizes = [page.full_size for page in opened.values()]
    size = size or _common_size(sizes)
    if odd := sum(abs(w * size[1] - h * size[0]) > max(w, h) for w, h in sizes):
        say("pictures_stretched", pictures=odd, width=size[0], height=size[1])
    what = f"Reading {counted(len(opened), 'picture')} at {size[0]}x{size[1]}"
    check_memory(8 * len(opened) * size[0] * size[1] * (3 if colour else 1), what)
    scale = np.float32(255 / _white(opened.values()))
    values = [
        _values(picture, size) if peak is None else scale * _values(picture, size)
        for picture, _, peak in opened.values()
    ]
    if any(picture.shape[2] == 3 for picture in values) if colour is None else colour:
        return list(opened), np.stack([np.broadcast_to(v, (*v.shape[:2], 3)) for v in values])
    return list(opened), np.stack([picture.mean(axis=2) for picture in values])
