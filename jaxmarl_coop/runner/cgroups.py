"""Reads the memory limits of Linux's control groups, which containers and SLURM jobs set."""

import contextlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

MEMBERSHIP, MOUNT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By controller: the file with the limit, and the entry of memory.stat for what cannot be given
# back. Cached files count towards a group's use too, but they make way. Version 2 has no name.
_FILES = {"": ("memory.max", "anon"), "memory": ("memory.limit_in_bytes", "total_rss")}


def free_bytes() -> Iterator[int]:
    """Yield what is left under the limit of this process's group, and of each group above it."""
    with contextlib.suppress(OSError):  # Other systems have no such file.
        for line in MEMBERSHIP.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            for controller in _FILES.keys() & controllers.split(","):
                own = PurePosixPath(path.lstrip("/"))
                for group in (own, *own.parents):
                    yield from _left(MOUNT / controllers / group, *_FILES[controller])


def _left(group: Path, limit_file: str, used_entry: str) -> Iterator[int]:
    # A group may have no limit, which reads "max", or lie outside what a container is shown.
    with contextlib.suppress(OSError, ValueError):
        limit, used = int((group / limit_file).read_text()), 0
        with contextlib.suppress(OSError, KeyError):
            entries = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
            used = int(entries[used_entry])
        yield max(limit - used, 0)
