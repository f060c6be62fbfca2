# SPDX-License-Identifier: GPL-2.0-only
"""A machine whose counter cannot be trusted, and which keeps a CPU to itself."""
# guest: --append tsc=unstable --append isolcpus=1

from harness import WISP, run, wisp
from recording import OUR_SEEKS, WORKLOAD, check_times, windows_of


def test_the_monotonic_clock_is_used_and_that_is_said():
    result = wisp("record", *OUR_SEEKS, "--", WORKLOAD, "steps", input="seek 0 red 0\n")
    assert "using the monotonic clock" in result.stderr
    check_times(windows_of(result), "monotonic")


def test_the_recorder_leaves_an_isolated_cpu_to_its_command():
    script = "grep -h Cpus_allowed_list /proc/self/status /proc/$PPID/task/*/status"
    lines = run("taskset", "-c", 1, WISP, "record", *OUR_SEEKS, "sh", "-c", script).stdout.split()[1::2]
    assert lines[0] == "1" and len(lines) > 3 and set(lines[1:]) == {"0"}
