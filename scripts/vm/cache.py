# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""What is slow to make and does not depend on the source tree is kept between checkouts."""

import fcntl
import hashlib
import os
import shutil
from pathlib import Path
from typing import Callable

TOP = Path(__file__).resolve().parents[2]
FOLDER = Path(os.environ.get("WISP_CACHE") or Path.home() / ".cache/wisp")


class GuestError(Exception):
    """The guest could not run its command, or its kernel misbehaved."""


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def identity(path: Path) -> tuple[str, int, int]:
    status = path.stat()
    return str(path), status.st_size, status.st_mtime_ns


def entry(name: str, make: Callable[[Path], None]) -> Path:
    """Return the cached folder NAME, which make() fills the first time."""
    path = FOLDER / "guest" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{path}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            draft = Path(f"{path}.draft")
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            make(draft)
            draft.rename(path)
    return path


def snapshots() -> Path:
    """A saved guest has calibrated this host's counter, so it is good until the host reboots."""
    path = FOLDER / "snapshots" / Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    if not path.exists():
        for stale in path.parent.glob("*"):
            if stale != path:
                shutil.rmtree(stale, ignore_errors=True)
        path.mkdir(parents=True, exist_ok=True)
    return path
