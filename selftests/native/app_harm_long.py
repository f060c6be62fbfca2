# SPDX-License-Identifier: GPL-2.0-only
# timeout: 120
"""The program is never harmed: at full size, and under valgrind and gdb."""

from app_harm_test import LIFE, STRESS, check_writers_killed_in_mid_event
from apps import MODES, record, server, tick_counts
from harness import cases, events, info, wisp

NO_RSEQ = {"GLIBC_TUNABLES": "glibc.pthread.rseq=0"}


@cases(*MODES)
def test_a_thousand_writers_killed_in_mid_event(mode):
    check_writers_killed_in_mid_event(1000, mode)


@cases(*MODES)
def test_ten_thousand_threads_at_once(mode):
    record("--user-buffers", mode, "--", STRESS, "crowd", 10000)
    assert tick_counts(events()) == [2] * 10000


@cases("thread", "cpu", "cpu-without-rseq")
def test_threads_that_preempt_each_other(mode):
    record("--user-buffers", mode.split("-")[0], "--user-buffer-size=32M", "--", STRESS, "busy",
           200000, env=NO_RSEQ if "without" in mode else None)
    assert (info()["events"], info()["lost"]) == (800000, 0)


def test_under_valgrind():
    record("--user-buffers=cpu", "--user-buffer-size=256K", "--", "valgrind", "-q",
           "--error-exitcode=9", "--read-inline-info=no", LIFE, "fork", 100)
    assert tick_counts(events()) == [100, 200, 200]


def test_snapshots_of_a_writer_at_full_speed_are_whole():
    with server() as app:
        wisp("start", "flight", "--no-kernel", "--overwrite", "--user-buffer-size=256K")
        try:
            app.do("await 1", "flood")
            for _ in range(3):
                wisp("snapshot", "flight", "-o", "snapshot")
                seen = [event["fields"]["seq"] for event in events("snapshot", name="tick")]
                assert seen == sorted(set(seen))
                # All up to the last one kept are either there or counted, and so is the probe.
                summary = info("snapshot")
                assert summary["events"] + summary["overwritten"] >= max(seen, default=0) + 2
        finally:
            app.kill()
            wisp("stop", "flight")


def test_stepping_in_gdb_gets_through_a_restartable_sequence():
    """It steps from the end of the first event, which sets the thread up, to the program's exit."""
    commands = ["tbreak wisp_write_packed", "run", "finish", "break exit", "stepi 10000", "continue"]
    result = wisp("record", "--no-kernel", "--user-buffers=cpu", "--", "gdb", "-batch", "-nx",
                  "-readnever", *(f"-ex={command}" for command in commands), "--args", LIFE, "plain", 5)
    assert "Breakpoint 2, " in result.stdout and "exited normally" in result.stdout
    assert tick_counts(events()) == [5]
