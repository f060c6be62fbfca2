# SPDX-License-Identifier: GPL-2.0-only
# timeout: 300
"""scripts/guest, as a user runs it."""

import importlib
import sys
from pathlib import Path

from harness import TOP, cases, run


def guest(script, *options, status):
    return run(TOP / "scripts/guest", "--kernel", "6.1", "--bare", "--output", "out", *options,
               "sh", "-c", script, status=status)


def test_output_status_and_files_come_back():
    result = guest("echo \"it's  $PWD\"; echo oh >&2; touch forgotten out/kept; sleep 999 & exit 3",
                   status=3)
    assert (result.stdout, result.stderr) == (f"it's  {Path.cwd()}\n", "oh\n")
    assert sorted(map(str, Path().rglob("*"))) == ["out", "out/kept"]


def test_a_kernel_warning_fails_a_command_that_succeeded():
    assert "planted" in guest("echo '<4>WARNING: planted' >/dev/kmsg", status=125).stderr


def test_a_guest_that_never_reports_is_ended():
    assert "did not finish" in guest("sleep 999", "--timeout", "2", status=125).stderr


def test_an_unknown_kernel_names_the_next_step():
    assert "make deps" in guest("true", "--kernel", "2.6", status=125).stderr


@cases(("Oops: ", "66", True), ("", "0f", True), ("Oops: ", "cc", False),
       ("WARNING: earlier\n", "66", False))
def test_only_a_breakpoint_that_is_not_there_is_blamed_on_qemu(before, byte, blamed):
    sys.path.append(str(TOP / "scripts"))
    console = importlib.import_module("vm.console")
    Path("log").write_text(f"{before}int3: 0000 [#1] SMP\nCode: ff d0 {byte} <90> 65\nKernel panic\n")
    assert console.died_of_stale_breakpoint(Path("log")) == blamed
