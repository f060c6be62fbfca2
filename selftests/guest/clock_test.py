# SPDX-License-Identifier: GPL-2.0-only
# by default: 6.1
"""Times stay those of CLOCK_MONOTONIC after silences, a slew, and in a time namespace."""

import ctypes
import time

from harness import WISP, cases, run
from recording import OUR_SEEKS, WORKLOAD, check_silences, check_times, started, steps, windows_of

ADJ_TICK = 0x4000


def set_tick(microseconds):
    """The length of a hundredth of a second: struct timex has `modes` first, and `tick` twelfth."""
    timex = (ctypes.c_long * 26)(ADJ_TICK)
    timex[11] = microseconds
    assert ctypes.CDLL(None).adjtimex(timex) >= 0


def test_silences_around_the_widths_of_the_time_fields():
    """At 1 to 5 GHz, 24 bits of ticks are 17 to 3 ms. clock_trouble_long.py has 32 bits."""
    check_silences([*range(1, 20), 40, 80], "counter")


def test_a_slewed_clock():
    """Five percent is a hundred times what NTP does, and 25 ms in half a second."""
    with started("slew", *OUR_SEEKS), steps() as step:
        set_tick(10_500)
        try:
            time.sleep(0.6)
            windows = [step(verb) for verb in ("seek", "red")]
            time.sleep(0.3)
        finally:
            set_tick(10_000)
    check_times(windows, "counter")


@cases("counter", "monotonic")
def test_a_time_namespace_a_year_ahead(clock):
    result = run("unshare", "--time", "--fork", "--monotonic", 365 * 86400, WISP, "record", "--clock",
                 clock, *OUR_SEEKS, "--", WORKLOAD, "steps", input="seek 0 red 0\n")
    windows = windows_of(result)
    assert windows[0][0] > time.monotonic_ns() + 364 * 86400e9
    check_times(windows, clock)
