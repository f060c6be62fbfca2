# SPDX-License-Identifier: GPL-2.0-only
"""Other tests trust the ftrace decoder, so check it against what this test does itself."""

import os
import time

from ftrace import Ftrace
from harness import run


def test_ftrace_decodes_numbers_strings_and_times():
    only_ours = {"syscalls:sys_enter_lseek": "fd == 777"}
    stamps = []
    with Ftrace("syscalls:sys_enter_lseek", "sched:sched_process_exec", filters=only_ours) as peer:
        os.dup2(os.open("/dev/null", os.O_RDONLY), 777)
        for offset in range(300):
            if offset == 150:
                time.sleep(0.2)  # longer than a record's own time field can tell
            stamps.append(time.monotonic_ns())
            os.lseek(777, offset, os.SEEK_SET)
        stamps.append(time.monotonic_ns())
        run("/bin/true")
    *seeks, executed = peer.events
    assert [event["fields"]["offset"] for event in seeks] == list(range(300))
    assert {event["tid"] for event in seeks} == {os.getpid()}
    assert all(before <= event["time"] <= after
               for before, event, after in zip(stamps, seeks, stamps[1:]))
    assert executed["fields"]["filename"] == "/bin/true"
