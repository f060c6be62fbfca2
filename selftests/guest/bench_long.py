# SPDX-License-Identifier: GPL-2.0-only
"""`wisp bench` with every workload and every peer that starts slowly under emulation."""

from harness import cases
from overhead import assert_restored, bench, interrupt, machine_state, running_programs


@cases("wisp*", "ftrace", "perf", "ebpf*")
def test_every_workload_is_recorded_in_full(tracers):
    before = machine_state()
    report, rows = bench("-t", tracers, "-b", "8M")
    assert_restored(before)
    assert not report["missing"]
    assert len({workload for workload, _, _ in rows}) == 11
    for key, row in rows.items():
        assert row["status"] == "measured", key
        assert row["lost"] or row["recorded"] >= row["expected"] > 0, key
        if key[0] == "rejected":
            assert row["recorded"] == 100, key
        if key[0] == "hit-by-hit" and not row["lost"]:
            assert row["p50"] <= row["p99"] <= row["p999"] <= row["max"], key


@cases(("wisp", "none"), ("ftrace", "live"), ("perf", "live"), ("ebpf", "none"))
def test_losses_are_counted(tracer, reader):
    _, rows = bench("-w", "sustained" if reader == "live" else "kfree", "-t", tracer,
                    "--reader", reader, "-b", "64K", "-n", "20000")
    row, = rows.values()
    assert row["recorded"] + row["lost"] >= row["expected"]
    assert row["lost"] or reader == "live"
    assert (row["rate"] is not None) == (reader == "live" and not row["lost"])


@cases(("wisp", "none"), ("wisp", "live"), ("ftrace", "live"), ("perf", "none"))
def test_ctrl_c_ends_a_recorder_and_restores_everything(tracer, reader):
    before = machine_state()
    shells = before["programs"].count("dash")
    interrupt(tracer, reader, lambda: running_programs().count("dash") > shells)
    assert_restored(before)
