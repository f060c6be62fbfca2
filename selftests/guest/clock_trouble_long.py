# SPDX-License-Identifier: GPL-2.0-only
"""A counter that the kernel gives up on while it is being used. The guest is no use afterwards."""
# guest: --append wisp_test=counter

import time
from pathlib import Path

from harness import events, wisp
from recording import OUR_SEEKS, check_times, started, steps

CLOCKSOURCE = Path("/sys/devices/system/clocksource/clocksource0")


def test_a_counter_that_fails_in_mid_run_is_marked():
    with started("failing", *OUR_SEEKS), steps() as step:
        windows = [step("seek")]
        time.sleep(0.6)
        (CLOCKSOURCE / "unbind_clocksource").write_text("tsc")
        time.sleep(0.6)
        windows.append(step("red"))
        assert "given up on the CPU's counter" in wisp("stop", "failing").stderr
    print(events(), wisp("info").stdout)
    check_times(windows, "counter")
