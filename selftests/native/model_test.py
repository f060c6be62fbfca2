# SPDX-License-Identifier: GPL-2.0-only
"""Spin checks every interleaving of the ring's model, and finds the fault in each broken one."""

import re

from harness import TOP, cases, run

MODES = {"discard": 0, "overwrite": 1}


def errors(mode, without):
    run("spin", f"-DOVERWRITE={MODES[mode]}", f"-DWITHOUT={without}", "-a",
        TOP / "selftests/model/ring.pml")
    run("cc", "-O1" if without == "NOTHING" else "-O0", "-w", "-DSAFETY", "-DNOREDUCE",
        "-o", "pan", "pan.c")
    report = run("./pan", "-m100000", "-w22").stdout
    assert "max search depth too small" not in report
    return int(re.search(r"errors: (\d+)", report)[1]), report


@cases(*MODES)
def test_the_ring_is_correct(mode):
    count, report = errors(mode, "NOTHING")
    assert count == 0 and "Search not completed" not in report, report


@cases(("discard", "A_READER"), ("discard", "B_WRITER"), ("discard", "B_READER"),
       ("discard", "D_WRITER"), ("discard", "D_READER"), ("discard", "DEPTH"),
       ("overwrite", "C_WRITER"), ("overwrite", "C_READER"),
       ("overwrite", "SEQUENCE_CHECK"))
def test_the_ring_fails_without(mode, part):
    count, report = errors(mode, part)
    assert count and "assertion violated" in report, report
