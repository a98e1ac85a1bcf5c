"""Sorting the files and folders that a user names into those to read and those to pass over."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

from dyadica.io import archives, files
from dyadica.messages import say

ABOUT_THE_DATA = {"readme", "license", "licence", "copying"}
HIDDEN = (".", "~$", "__MACOSX")


class Skipped:
    """Files that were not read, by cause."""

    def __init__(self) -> None:
        self.by_cause: dict[str, list[Path]] = defaultdict(list)

    def add(self, paths: Iterable[Path], cause: str) -> None:
        for path in paths:
            self.by_cause[cause].append(path)

    def report(self) -> None:
        for cause, paths in self.by_cause.items():
            say("skipped_files", count=len(paths), cause=cause, files=paths)


def _listed(path: Path) -> tuple[list[Path], set[Path]]:
    """The files of a folder or an archive, and those among them that are hidden or special."""
    if path.is_dir():
        found = list(files.walk(path))
        return found, {f for f in found if f.name.startswith(HIDDEN) or not f.is_file()}
    found = files.walk_archive(path)
    parts = {file: file.relative_to(path).parts for file in found}
    return found, {f for f in found if any(part.startswith(HIDDEN) for part in parts[f])}


def lone_file(paths: list[Path]) -> Path | None:
    """The file, if the user named just one, or an archive of just one."""
    if len(paths) > 1 or paths[0].is_dir():
        return None
    if not archives.is_archive(paths[0]):
        return paths[0]
    found, hidden = _listed(paths[0])
    visible = set(found) - hidden
    return visible.pop() if len(visible) == 1 else None


def gather(
    paths: list[Path], kinds: list[Callable[[Path], bool]], skipped: Skipped
) -> dict[Path, str]:
    """Each file to read, with its name below the folder that was named.

    A named file is always read. From a folder or an archive, files of the commonest of the
    `kinds` are.
    """
    chosen = {}
    for path in paths:
        if (file := lone_file([path])) is not None:
            chosen[file] = file.as_posix()
            continue
        found, hidden = _listed(path)
        data = [f for f in found if f not in hidden and f.stem.lower() not in ABOUT_THE_DATA]
        kind = max(kinds, key=lambda kind: sum(map(kind, data)))
        # Among documents, a README is one more; beside tables, it is no table.
        wanted = [file for file in found if file not in hidden and kind(file)]
        wanted = wanted if kind is kinds[-1] and len(kinds) > 1 else [f for f in data if kind(f)]
        skipped.add(sorted(hidden), "hidden or special")
        skipped.add(sorted(set(found) - hidden - set(wanted)), "not of the kind being read")
        for file in wanted:
            chosen[file] = (file.relative_to(path) if len(paths) == 1 else file).as_posix()
    return chosen
