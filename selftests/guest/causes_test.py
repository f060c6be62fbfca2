# SPDX-License-Identifier: GPL-2.0-only
# by default: 6.12
# guest: --disk 64M --throttle iops-total=50
# timeout: 400
"""Nine kinds of stall planted among 5,000 requests, and work that changes threads, against what
the programs themselves measured."""

import functools
import json
import os
import random
import re
import signal
import time

from harness import SLOWDOWN, WISP, background, cases, info, program, wait_until, wisp
from planted import BY_DISK, CAUSES, REQUESTS, cpu_cgroup, latency, match, misjudged

SEED = int(os.environ.get("WISP_SEED", 5))


def stalls(cgroup):
    return f"{program('stalls')} {SEED} {REQUESTS} /dev/vda {cgroup}"


@functools.cache
def record_both_programs():
    with cpu_cgroup() as cgroup:
        output = wisp("record", "--function", f"{program('jobs')}:ask_to_flush", "--", "sh", "-ec",
                      f"{stalls(cgroup)}; {program('jobs')} /dev/vda").stdout
    *planted, jobs = output.splitlines()
    return match(planted), json.loads(jobs), os.path.abspath("trace.wisp")


def whole_recording():
    return record_both_programs()[0]


@functools.cache
def spans_of_jobs():
    _, measured, trace = record_both_programs()
    report = latency("--top", 2, "--span", "[ajs]*", "--from", "jobs:ask", "--to", "sys_exit_read",
                     trace)
    return {span["name"]: span for span in report["spans"]}, measured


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
    span, cause = report["spans"][0], CAUSES[kind][0]
    print(f"# {run['why']}")
    if stall["disturbed"]:
        print("# the host disturbed every try, so the planted cause need only show")
        assert run["parts"][cause] > stall["duration"] / 10, (stall, run["parts"])
        return
    assert not misjudged(stall, run), (misjudged(stall, run), stall)
    assert abs(run["duration"] - stall["duration"]) <= stall["duration"] / 10
    assert run["parts"][cause] - span["medians"][cause] > (run["duration"] - span["p50"]) / 2, run


@cases(*CAUSES)
def test_agrees_with_the_schedulers_statistics_on(kind):
    stall, run = whole_recording()[1][kind]
    parts = run["parts"]
    running = sum(parts[part] for part in ("user", "syscall", "fault", "interrupt", "steal"))
    waiting = parts["runnable"] + parts["throttled"]
    # The scheduler charges a wake-up's journey between CPUs to neither.
    assert abs(running - stall["running"]) <= stall["duration"] / 4, (stall, parts)
    assert abs(waiting - stall["waiting"]) <= stall["duration"] / 4, (stall, parts)


def test_counts_the_faults_that_getrusage_counts():
    stall, run = whole_recording()[1]["faults"]
    counted, = (node["count"] for node in run["details"] if node["part"] == "fault")
    assert stall["faults"] - 5 <= counted <= stall["faults"]


def test_a_job_behind_a_slow_one_is_queued_for_the_worker():
    spans, measured = spans_of_jobs()
    assert (spans["job"]["count"], spans["job"]["unfinished_count"]) == (22, 0)
    runs = {run["fields"]["key"]: run for run in spans["job"]["slowest"]}
    slow, queued = runs[20], runs[21]
    assert slow["tid"] == measured["worker"] and "asleep in clock_nanosleep" in slow["why"], slow
    assert (queued["cause"], queued["culprits"][0]["tid"]) == ("queued", measured["worker"]), queued
    assert 0.7 * measured["queued"] < queued["parts"]["queued"] <= measured["queued"]


@cases("ask_to_flush", "jobs:ask -> sys_exit_read")
def test_wakers_lead_to_the_disk_behind_the_backend_in(name):
    spans, measured = spans_of_jobs()
    run, = spans[name]["slowest"]
    assert 0.7 * measured["flush"] < run["duration"] <= measured["flush"] * 1.01
    assert run["culprits"][0]["tid"] == measured["backend"]
    assert re.search(rf"in read\(\d+\), woken by backend.* in fsync.* {BY_DISK}", run["why"]), run


def test_a_key_pairs_an_applications_event_with_the_kernels_in_another_process():
    _, measured, trace = record_both_programs()
    span, = latency("--from", "jobs:ask", "--to", "sys_enter_fsync", "--key", "disk,fd",
                    trace)["spans"]
    run, = span["slowest"]
    assert (run["tid"], run["parts"]["queued"]) == (measured["backend"], 0), run
    assert run["parts"]["runnable"] and run["parts"]["syscall"], run


def test_a_span_that_never_ends_is_listed():
    spans, measured = spans_of_jobs()
    run, = spans["stuck"]["unfinished"]
    assert run["tid"] == measured["worker"]
    assert re.search(r"blocked in futex\(0x\w+\), never woken", run["why"]), run


def test_explain_shows_every_process_of_a_chain():
    (_, planted), _, trace = record_both_programs()
    stall, run = planted["pipes"]
    text = wisp("latency", "--span", "request", "--top", 1000, "--slower", "25ms", "--explain",
                run["number"], trace).stdout
    lanes = re.findall(r"^  \w+\[(\d+)\] +\|(.{64})\|$", text, re.MULTILINE)
    assert [int(tid) for tid, _ in lanes[:3]] == [run["tid"], *stall["culprits"]], text
    assert all(strip.count(".") > 32 for _, strip in lanes[:3]), text


def test_dropped_events_give_the_right_cause_or_unknown():
    """The recorder is stopped for stretches, while a small buffer fills up."""
    pauses = random.Random(SEED)
    with cpu_cgroup() as cgroup, open("planted", "w") as output, \
            background(WISP, "record", "-b", "64K", "--user-buffer-size", "16M", "--",
                       *stalls(cgroup).split(), stdout=output) as recorder:
        wait_until(lambda: (cgroup / "cgroup.procs").read_text(), "the server", seconds=200)
        while (cgroup / "cgroup.procs").read_text():
            recorder.send_signal(signal.SIGSTOP)
            time.sleep(pauses.uniform(0.15, 0.4) * SLOWDOWN)
            recorder.send_signal(signal.SIGCONT)
            time.sleep(pauses.uniform(0.05, 0.15))
        assert recorder.wait() == 0, recorder.stderr.read()
    assert info()["lost"] > 0
    with open("planted") as output:
        report, planted = match(output)
    assert report["spans"][0]["count"] == REQUESTS
    assert any("-b" in sentence for sentence in report["advice"])
    assert any(run["parts"]["unknown"] for run in report["spans"][0]["slowest"])
    for stall, run in planted.values():
        assert sum(run["parts"].values()) == run["duration"]
        print(f"# {stall['kind']}: {run['why']}")
        if run["cause"] != "unknown" and not stall["disturbed"]:
            assert not misjudged(stall, run, whole=False), (stall, run)
