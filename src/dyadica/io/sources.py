"""Sorting the files and folders that a user names into those to read and those to pass over."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

from dyadica.io import files
from dyadica.messages import say

ABOUT_THE_DATA = {"readme", "license", "licence", "copying"}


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


def gather(
    paths: list[Path], kinds: list[Callable[[Path], bool]], skipped: Skipped
) -> dict[Path, str]:
    """Each file to read, with its name below the folder that was named.

    A named file is always read. From a folder, files of the commonest of the `kinds` are.
    """
    chosen = {}
    for path in paths:
        if not path.is_dir():
            chosen[path] = path.as_posix()
            continue
        found = list(files.walk(path))
        hidden = {file for file in found if file.name.startswith((".", "~$")) or not file.is_file()}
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
