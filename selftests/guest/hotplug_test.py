# SPDX-License-Identifier: GPL-2.0-only
# by default: 6.1
# guest: --cpus 16,maxcpus=128 --append maxcpus=3
"""CPUs that come and go, on a machine with 128 possible, 16 present and at first 3 online."""

import contextlib
import re
from pathlib import Path

from harness import events, info, run
from marks import BRIDGED, COMPILED, DIRECT, MARKED, marks, recording

CPUS = Path("/sys/devices/system/cpu")


def set_online(wanted):
    for cpu in range(1, 16):
        switch = CPUS / f"cpu{cpu}/online"
        if int(switch.read_text()) != (cpu in wanted):
            switch.write_text(str(int(cpu in wanted)))


def mark_each_cpu(number):
    run("taskset", "-c", "0-15", MARKED, "each", number)


def test_every_kind_of_probe_follows_the_cpus():
    steps = [{0, 2}, {0, 1, 2}, {0, 5}, {0, 1, 2, 5}]
    set_online(steps[0])
    kinds = {"compiled": COMPILED, "bridge": BRIDGED, "direct": DIRECT}
    with contextlib.ExitStack() as stack:
        for name, probe in kinds.items():
            stack.enter_context(recording("-o", name, "-b", "256K", *probe))
        for number, online in enumerate(steps):
            set_online(online)
            mark_each_cpu(number)
    expected = [(number, cpu) for number, online in enumerate(steps) for cpu in sorted(online)]
    assert [event["cpu"] for event in marks("direct")] == [cpu for _, cpu in expected]
    for name in "compiled", "bridge":
        assert [(event["number"], event["cpu"]) for event in marks(name)] == expected
    # perf's counters come a moment after their CPU, and the trace says so.
    assert [(gap["cpu"], gap["fields"]["count"]) for gap in events("bridge", name="wisp:lost")] == \
           [(1, None), (5, None), (1, None), (2, None)]
    assert not any(events(name, name="wisp:lost") for name in ("compiled", "direct"))


def test_only_cpus_that_have_been_online_take_memory():
    def available():
        return int(re.search(r"MemAvailable: +(\d+)", Path("/proc/meminfo").read_text())[1]) << 10

    set_online({0, 3})
    # 6.12 leaves out those that the firmware does not call able to come online.
    assert (CPUS / "possible").read_text().strip() in ("0-127", "0-15")
    before = available()
    with recording("-b", "64M", *COMPILED):
        assert 100 << 20 < before - available() < 200 << 20


def test_sixteen_cpus():
    set_online(range(16))
    with recording("-b", "256K", *COMPILED, "-e", "sched_switch") as recorder:
        threads = [path.read_text() for path in Path(f"/proc/{recorder.pid}/task").glob("*/comm")]
        mark_each_cpu(0)
    set_online({0})
    assert threads.count("wisp-drain\n") == 4
    assert [(event["cpu"], event["own_cpu"]) for event in marks()] == [(n, n) for n in range(16)]
    assert not info()["lost"]
