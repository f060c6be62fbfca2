# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Judge what the guest's kernel printed."""

import re
from pathlib import Path

WARNING = re.compile(
    r"WARNING:|BUG:|kernel BUG|Oops|Kernel panic|general protection fault|Unable to handle|UBSAN:"
    r"|KASAN:|INFO: task .* blocked|rcu.* detected (expedited )?stall|self-detected stall"
    r"|new suspected memory leak|Bad page|Objects remaining|Slab cache still has objects")

# What scripts/guest says of one, and scripts/test looks for.
STALE_BREAKPOINT = "QEMU ran a breakpoint that the kernel had already removed."


def lines(log: Path) -> list[str]:
    return log.read_text(errors="replace").splitlines() if log.exists() else []


def first_warning(log: Path) -> str:
    """The log from just before its first warning, or nothing if there was none."""
    text = lines(log)
    for number, line in enumerate(text):
        if WARNING.search(line):
            return "\n".join(text[max(number - 3, 0):number + 150])
    return ""


def died_of_stale_breakpoint(log: Path) -> bool:
    """With a thread for each CPU, QEMU can keep a translation of code that another CPU has just
    patched. The kernel then traps on an int3 which its own dump shows is not there."""
    before, trap, after = "\n".join(lines(log)).partition("int3: 0000 [#1]")
    byte = re.search(r"Code: .* (\w\w) <\w\w>", after)
    return bool(trap and byte and byte[1] != "cc" and
                not WARNING.search(before.removesuffix("Oops: ")))


def tail(log: Path) -> str:
    return "\n".join(lines(log)[-40:])
