"""The limits that Linux's control groups set: those of containers, Slurm and systemd."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

# By file system. A quota is so much time in each period.
MEMORY_FILES = {"cgroup": ["memory.limit_in_bytes"], "cgroup2": ["memory.max"]}
QUOTA_FILES = {"cgroup": ["cpu.cfs_quota_us", "cpu.cfs_period_us"], "cgroup2": ["cpu.max"]}


def _memberships(process: Path, controller: str) -> dict[str, PurePosixPath]:
    """The group that governs the process under a controller, by file system."""
    groups = {}
    for line in (process / "cgroup").read_text().splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers:
            groups["cgroup2"] = PurePosixPath(group)
        elif controller in controllers.split(","):
            groups["cgroup"] = PurePosixPath(group)
    return groups


def _groups(process: Path, controller: str) -> Iterator[tuple[str, Path]]:
    """The file system and folder of the process's group, and of each above it, which binds too."""
    groups = _memberships(process, controller)
    for line in (process / "mountinfo").read_text(errors="replace").splitlines():
        mount, _, file_system = line.partition(" - ")
        kind = file_system.split()[0]
        if kind not in groups:
            continue
        root, folder = mount.split()[3:5]
        # A container mounts its group alone, and may still know that by its full name.
        for group in groups[kind], *groups[kind].parents:
            if group.is_relative_to(root):
                yield kind, Path(folder, group.relative_to(root))


def _limits(process: Path, controller: str, files: dict[str, list[str]]) -> list[list[int]]:
    limits = []
    with suppress(OSError):
        for kind, folder in _groups(process, controller):
            with suppress(OSError, ValueError):  # no such file, or "max"
                text = " ".join((folder / name).read_text() for name in files[kind])
                limits.append(list(map(int, text.split())))
    return limits


def memory_limits(process: Path = Path("/proc/self")) -> list[int]:
    """In bytes. There are none on other systems."""
    return [limit for (limit,) in _limits(process, "memory", MEMORY_FILES)]


def core_limits(process: Path = Path("/proc/self")) -> list[int]:
    """Rounded up to whole cores."""
    quotas = _limits(process, "cpu", QUOTA_FILES)
    return [-(-quota // period) for quota, period in quotas if quota > 0]
