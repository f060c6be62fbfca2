# SPDX-License-Identifier: GPL-2.0-only
# needs: build/selftests/traces/planted build/selftests/traces/oddities
"""wisp report, on the counts and times that traces/planted.c plants."""

import json

from harness import cases, events, wisp
from viewers import generate

US, MS = 1000, 1000000


def report(*words):
    return json.loads(wisp("report", *words, "--json").stdout)


def by(key, rows):
    return {row[key]: row for row in rows}


def test_sched():
    generate("planted", 1000)
    result = report("sched")
    server, hog, backend = map(by("comm", result["tasks"]).get, ("server", "hog", "backend"))
    assert (hog["cpu_time"], hog["runs"], hog["wakeups"], hog["wakeup_max"]) == \
        (42 * MS, 2, 2, 2 * US)
    assert (server["preemptions"], server["preempted_time"]) == (2, 42 * MS)
    assert (server["wakeups"], server["wakeup_total"]) == (1002, (1000 * 5 + 2 * 204) * US)
    assert abs(server["wakeup_p50"] - 5 * US) <= 50 and server["wakeup_max"] == 204 * US
    assert server["wakeup_max_start"] == next(
        event["time"] for event in events(name="sched:sched_waking") if event["tid"] == 181)
    assert backend["cpu_time"] == (2 + 2 * (1002 + 606)) * US
    first, second = result["cpus"]
    assert (first["busy"], second["busy"]) == \
        (server["cpu_time"] + hog["cpu_time"], backend["cpu_time"])
    assert first["busy"] + first["idle"] == result["duration"]


def test_syscalls():
    generate("planted", 1000)
    calls = by("name", report("syscalls", "-p", 100)["syscalls"])
    assert {name: call["count"] for name, call in calls.items()} == \
        {"epoll_wait": 1000, "read": 1000, "write": 1000}
    assert (calls["write"]["total"], calls["write"]["max"], calls["write"]["errors"]) == \
        (3 * MS, 3 * US, 0)
    assert (calls["read"]["errors"], calls["read"]["by_error"]) == (100, {"EAGAIN": 100})
    sleep = by("name", report("syscalls")["syscalls"])["nanosleep"]
    assert (sleep["count"], sleep["max"], sleep["max_tid"]) == (2, 12 * MS + 5 * US, 181)


def test_irq_leaves_nested_time_to_the_inner_handler():
    generate("planted", 1000)
    assert [(h["name"], h["kind"], h["number"], h["count"], h["total"])
            for h in report("irq")["handlers"]] == [
        ("NET_RX", "softirq", 3, 1000, 4 * MS), ("eth0", "irq", 24, 1000, 3 * MS),
        ("local_timer", "vector", 236, 1004, 1004 * 2 * US)]


def test_text_is_sorted_and_cut():
    generate("planted", 500)
    lines = wisp("report", "syscalls", "--sort", "errors", "--top", 1).stdout.split("\n")
    assert lines[3].split()[:2] == ["read", "501"] and lines[3].endswith("50  EAGAIN 50")
    assert "and 3 more" in lines[4]


@cases("sched", "irq")
def test_names_stay_text(kind):
    name = "\x1b[2J\"\n<é"
    generate("planted", 1, name)
    assert "\\x1b[2J\"\\x0a<é" in wisp("report", kind).stdout
    assert json.dumps(name) in json.dumps(report(kind))


@cases("sched", "syscalls", "irq")
def test_says_what_to_record_and_what_was_lost(kind):
    generate("oddities", "lossy")
    result = wisp("report", kind)
    assert "47 lost" in result.stdout and "wisp record -e" in result.stderr


@cases(("", "choose a report"), ("trace.wisp", "no report 'trace.wisp'"),
       ("irq --sort speed", "count, total"), ("irq -p 1", "leave out -p"), ("sched --top x", "--top"))
def test_wrong_command_line(words, advice):
    assert advice in wisp("report", *words.split(), status=2).stderr
