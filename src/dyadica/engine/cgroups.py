"""The memory limits that Linux's control groups set: those of containers, Slurm and systemd."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

LIMIT_FILES = {"cgroup": "memory.limit_in_bytes", "cgroup2": "memory.max"}  # by file system


def _memberships(process: Path) -> dict[str, PurePosixPath]:
    """The group that governs the process's memory, by file system."""
    groups = {}
    for line in (process / "cgroup").read_text().splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers:
            groups["cgroup2"] = PurePosixPath(group)
        elif "memory" in controllers.split(","):
            groups["cgroup"] = PurePosixPath(group)
    return groups


def _limit_files(process: Path) -> Iterator[Path]:
    """Those of the process's group and of each above it, since any of them binds it."""
    groups = _memberships(process)
    for line in (process / "mountinfo").read_text(errors="replace").splitlines():
        mount, _, file_system = line.partition(" - ")
        kind = file_system.split()[0]
        if kind not in groups:
            continue
        root, folder = mount.split()[3:5]
        # A container mounts its group alone, and may still know that by its full name.
        for group in groups[kind], *groups[kind].parents:
            if group.is_relative_to(root):
                yield Path(folder, group.relative_to(root), LIMIT_FILES[kind])


def memory_limits(process: Path = Path("/proc/self")) -> list[int]:
    """In bytes. There are none on other systems."""
    limits = []
    with suppress(OSError):
        for file in _limit_files(process):
            with suppress(OSError, ValueError):  # no such file, or "max"
                limits.append(int(file.read_text()))
    return limits
