# SPDX-License-Identifier: GPL-2.0-only
# guest: --disk 64M --throttle iops-total=100
# timeout: 400
"""Nine kinds of stall, planted among 5,000 requests, against what the program itself measured."""

import functools
import os
import random
import signal
import time

from harness import WISP, background, cases, info, program, wait_until, wisp
from planted import CAUSES, REQUESTS, cpu_cgroup, match, misjudged

SEED = int(os.environ.get("WISP_SEED", 5))


def stalls(cgroup):
    return ["--", program("stalls"), SEED, REQUESTS, "/dev/vda", cgroup]


@functools.cache
def whole_recording():
    with cpu_cgroup() as cgroup:
        output = wisp("record", "-b", "32M", *stalls(cgroup)).stdout
    return match(output)


def test_every_request_is_counted_and_split_exactly():
    report, _ = whole_recording()
    span, = report["spans"]
    assert report["lost"] == 0
    assert (span["count"], span["unfinished_count"], span["left_out"]) == (REQUESTS, 0, 0)
    assert span["medians"]["unknown"] == 0
    assert span["medians"]["user"] > 0 and span["medians"]["syscall"] > 0
    for run in span["slowest"]:
        assert sum(run["parts"].values()) == run["duration"], run


@cases(*CAUSES)
def test_finds(kind):
    report, planted = whole_recording()
    stall, run = planted[kind]
    assert not misjudged(stall, run), (misjudged(stall, run), stall, run["why"])
    assert abs(run["duration"] - stall["duration"]) <= stall["duration"] / 10
    span, cause = report["spans"][0], run["cause"]
    assert run["parts"][cause] - span["medians"][cause] > (run["duration"] - span["p50"]) / 2, run


@cases(*CAUSES)
def test_agrees_with_the_schedulers_statistics_on(kind):
    stall, run = whole_recording()[1][kind]
    parts = run["parts"]
    running = parts["user"] + parts["syscall"] + parts["fault"] + parts["interrupt"]
    waiting = parts["runnable"] + parts["throttled"]
    # The scheduler charges a wake-up's journey between CPUs to neither.
    assert abs(running - stall["running"]) <= stall["duration"] / 4, (stall, parts)
    assert abs(waiting - stall["waiting"]) <= stall["duration"] / 4, (stall, parts)


def test_counts_the_faults_that_getrusage_counts():
    stall, run = whole_recording()[1]["faults"]
    counted, = (node["count"] for node in run["details"] if node["part"] == "fault")
    assert stall["faults"] - 5 <= counted <= stall["faults"]


def test_dropped_events_give_the_right_cause_or_unknown():
    """The recorder is stopped for stretches, while a small buffer fills up."""
    pauses = random.Random(SEED)
    with cpu_cgroup() as cgroup, open("planted", "w") as output, \
            background(WISP, "record", "-b", "64K", "--user-buffer-size", "16M", *stalls(cgroup),
                       stdout=output) as recorder:
        wait_until(lambda: (cgroup / "cgroup.procs").read_text(), "the server", seconds=200)
        while (cgroup / "cgroup.procs").read_text():
            recorder.send_signal(signal.SIGSTOP)
            time.sleep(pauses.uniform(0.05, 0.3))
            recorder.send_signal(signal.SIGCONT)
            time.sleep(pauses.uniform(0.05, 0.2))
        assert recorder.wait() == 0, recorder.stderr.read()
    assert info()["lost"] > 0
    with open("planted") as output:
        report, planted = match(output.read())
    assert report["spans"][0]["count"] == REQUESTS
    assert any("-b" in sentence for sentence in report["advice"])
    assert any(run["parts"]["unknown"] for _, run in planted.values())
    for stall, run in planted.values():
        assert sum(run["parts"].values()) == run["duration"]
        assert run["cause"] == "unknown" or not misjudged(stall, run, whole=False), (stall, run)
        print(f"# {stall['kind']}: {run['why']}")
