# SPDX-License-Identifier: GPL-2.0-only
# kernels: debug
"""lockdep's events fire at every lock and every change of the interrupt flag, inside probes too."""

from harness import cases, info, wisp
from marks import COMPILED, MARKED, marks


@cases("lock:*, preemptirq:*", "lock_acquire(lock->name), irq_disable(ip), irq_enable(ip)")
def test_they_are_recorded_and_cost_no_other_event(probes):
    wisp("record", "-F", "-b", "64M", "--clock", "monotonic", "-e", probes, *COMPILED, "--",
         MARKED, "count", 1, 50)
    summary = info()
    assert not summary["lost"] and summary["by_event"]["lock:lock_acquire"] > 1000
    assert summary["by_event"]["preemptirq:irq_disable"] > 1000
    assert [event["number"] for event in marks("-e", "raw_syscalls:sys_enter")] == list(range(50))
