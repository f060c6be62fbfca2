# SPDX-License-Identifier: GPL-2.0-only
# by default: 6.12
"""--no-kernel from end to end. It is all that 32-bit ARM has, and "make test-on-armhf" runs it."""

import json
import os
import time

from apps import own_directory, recorder, server, tick_counts
from arena import arenas, chunk_owners
from harness import cases, events, info, program, wisp


@cases("thread", "cpu")
def test_records_and_explains(buffers):
    cpu = max(os.sched_getaffinity(0))
    before = time.monotonic_ns()
    wisp("record", "--no-kernel", "--user-buffers", buffers, "--context", "cpu", "--",
         "taskset", "-c", cpu, program("sleepy_server"))
    after = time.monotonic_ns()

    begins = [event for event in events(name="request") if event["phase"] == "begin"]
    assert sorted((event["fields"] for event in begins), key=lambda fields: fields["id"]) == \
        [{"id": id, "big": id + (1 << 40), "path": "/index"} for id in range(200)]
    assert all(before < event["time"] < after and event["cpu"] == cpu for event in begins)
    assert (info()["events"], info()["lost"]) == (400, 0)

    [span] = json.loads(wisp("latency", "--json").stdout)["spans"]
    [slept] = [run for run in span["slowest"] if run["fields"]["id"] == 42]
    assert span["count"] == 200 and slept["duration"] > 499_000_000


def test_cpus_own_the_chunks_of_a_64_bit_program():
    is_64_bit = program("app_serve").read_bytes()[4] == 2
    with own_directory(), recorder("--user-buffers=cpu", "--user-buffer-size=256K", "-u", "tick,on"), \
            server() as app:
        app.do("cpus 1", "tick 500", "thread")
        assert chunk_owners(arenas()[0]) == (os.sched_getaffinity(0) if is_64_bit else {-1})
    assert tick_counts(events()) == [3, 500]
