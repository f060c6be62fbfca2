# SPDX-License-Identifier: GPL-2.0-only
"""Run `wisp doctor` in a mount namespace where a fault was planted, and parse what it says."""

import re
from types import SimpleNamespace

from harness import WISP, run

FINDING = re.compile(r"^(ok|note|FAULT) +(.{14}) (.*)\n(?: +run: +(.*)\n)?", re.MULTILINE)


def hide(*folders):
    return "; ".join(f"mount -t tmpfs none {folder}" for folder in folders)


def diagnose(plant="", wrapper="", status=None):
    output = run("unshare", "--mount", "sh", "-ec", f"{plant}\nexec {wrapper} {WISP} doctor",
                 status=status).stdout
    findings = {name.strip(): SimpleNamespace(level=level, text=text, remedy=remedy)
                for level, name, text, remedy in FINDING.findall(output)}
    assert all((found.level == "ok") != bool(found.remedy) for found in findings.values()), output
    return findings


def troubles(findings):
    return {name: found.level for name, found in findings.items() if found.level != "ok"}.items()
