# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Judge what the guest's kernel printed."""

import re
from pathlib import Path

WARNING = re.compile(
    r"WARNING:|BUG:|kernel BUG|Oops|Kernel panic|general protection fault|Unable to handle|UBSAN:"
    r"|KASAN:|INFO: task .* blocked|rcu.* detected (expedited )?stall|self-detected stall"
    r"|new suspected memory leak|Bad page|Objects remaining|Slab cache still has objects")


def lines(log: Path) -> list[str]:
    return log.read_text(errors="replace").splitlines() if log.exists() else []


def first_warning(log: Path) -> str:
    """The log from just before its first warning, or nothing if there was none."""
    text = lines(log)
    for number, line in enumerate(text):
        if WARNING.search(line):
            return "\n".join(text[max(number - 3, 0):number + 150])
    return ""


def tail(log: Path) -> str:
    return "\n".join(lines(log)[-40:])
