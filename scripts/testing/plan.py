# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Find the test files, read their headers, and group them into batches."""

import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
DEFAULT_KERNELS = ["6.1", "6.12"]
SECONDS, LONG_SECONDS = 120, 3600
SLOWDOWN = float(os.environ.get("WISP_TEST_SLOWDOWN", 1))


@dataclass
class TestFile:
    source: Path  # relative to TOP
    case: str = ""

    def header(self, key: str) -> list[str]:
        return re.findall(rf"^(?:#|//|/\*| \*) {key}: *(.*?)(?: \*/)?$",
                          (TOP / self.source).read_text(), re.MULTILINE)

    @property
    def in_guest(self) -> bool:
        return self.source.parent.name == "guest"

    @property
    def seconds(self) -> float:
        default = LONG_SECONDS if is_long(self.source) else SECONDS
        return float(next(iter(self.header("timeout")), default)) * SLOWDOWN

    def executable(self, build: Path) -> Path:
        return self.source if self.source.suffix == ".py" else build / self.source.with_suffix("")

    def targets(self, build: Path) -> list[str]:
        """What make must build first."""
        targets = [word for line in self.header("needs") for word in line.split()]
        if self.source.suffix == ".c":
            targets.append(str(self.executable(build)))
        if self.in_guest:
            return [*targets, "guest-test-needs"]
        return [*targets, "native-test-needs" if self.source.suffix == ".py" else "programs"]


@dataclass
class Batch:
    """Files that run in one boot of a guest, or one file that runs natively."""

    files: list[TestFile]
    kernel: str = ""
    options: str = ""

    @property
    def place(self) -> str:
        return self.kernel or "native"

    def command(self, build: Path) -> list[str]:
        command = ["/usr/bin/python3", str(TOP / "selftests/lib/batch.py")]
        command += [f"{file.seconds}:{TOP / file.executable(build)}:{file.case}"
                    for file in self.files]
        if not self.kernel:
            return command
        return [str(TOP / "scripts/guest"), "--kernel", self.kernel, "--timeout", "0",
                *shlex.split(self.options), "--", *command]


def is_long(path: Path) -> bool:
    return "_long" in path.stem


def discover(folder: Path, long: bool) -> list[TestFile]:
    return [TestFile(path.relative_to(TOP)) for path in sorted(folder.rglob("*"))
            if path.parent.name in ("native", "guest", "fuzz") and is_long(path) == long and
            re.search(r"_(test|long|fuzz)\.(c|py)$", path.name)]


def select(names: list[str], long: bool) -> list[TestFile]:
    """A name is a folder, a file, or FILE:CASE."""
    files = []
    for name in names or [str(TOP / "selftests")]:
        path, _, case = name.partition(":")
        found = Path(path).resolve(strict=True)
        files += discover(found, long) if found.is_dir() else \
            [TestFile(found.relative_to(TOP), case)]
    return files


def batches(files: list[TestFile], named: list[str] | None) -> list[Batch]:
    """The longest come first, so that the short ones fill the gaps at the end."""
    guests: dict[tuple[str, str, Path | None], list[TestFile]] = {}
    for kernel in named or DEFAULT_KERNELS:
        for file in files:
            usual = [] if named else file.header("by default")
            allowed = " ".join(usual or file.header("kernels")).split() or [kernel]
            if file.in_guest and kernel in allowed:
                owner = file.source if file.header("alone") else None
                for options in file.header("guest") or [""]:
                    guests.setdefault((kernel, options, owner), []).append(file)
    result = [Batch(group, kernel, options) for (kernel, options, _), group in guests.items()]
    result.sort(key=lambda batch: -len(batch.files))
    return result + [Batch([file]) for file in files if not file.in_guest]
