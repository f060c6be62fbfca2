# SPDX-License-Identifier: GPL-2.0-only
# timeout: 400
"""Loading, recording and unloading leave nothing behind."""

import re
import shutil
from pathlib import Path

from harness import WISP, info, load_module, module_path, run, unload_module
from marks import MARKED

ROUNDS = 100
EXPEDITED = Path("/sys/kernel/rcu_expedited")


def rounds(count):
    run("sh", "-ec", f"""for i in $(seq {count}); do
        /run/guest/busybox insmod wisp.ko
        {WISP} record -q --no-user -b 1M -F -e sched_switch -- {MARKED} each 1
        /run/guest/busybox rmmod wisp
    done""")


def kernel_memory():
    """Objects by slab cache, and kilobytes by kind, once all that can be freed has been."""
    Path("/proc/sys/vm/drop_caches").write_text("2")
    for shrink in Path("/sys/kernel/slab").glob("kmalloc-cg-*/shrink"):
        shrink.write_text("1")
    counts = {name: int(count) for name, count in
              re.findall(r"^(kmalloc-cg-\S+) +(\d+)", Path("/proc/slabinfo").read_text(), re.M)}
    sizes = dict(re.findall(r"^(\w+): +(\d+) kB", Path("/proc/meminfo").read_text(), re.M))
    return counts, {name: int(sizes[name]) for name in ("Percpu", "VmallocUsed", "MemAvailable")}


def test_a_hundred_rounds_leak_nothing():
    shutil.copy(module_path(), "wisp.ko")
    unload_module()
    EXPEDITED.write_text("1")  # grace periods are most of a round
    try:
        rounds(3)
        objects_before, sizes_before = kernel_memory()
        rounds(ROUNDS)
        objects, sizes = kernel_memory()
    finally:
        EXPEDITED.write_text("0")
        load_module()
    assert info()["by_event"]["sched:sched_switch"]
    # The module allocates from the accounted caches, where one leak in each round would show.
    assert objects and not {name: count - objects_before[name] for name, count in objects.items()
                            if count - objects_before[name] >= ROUNDS * 0.9}
    assert sizes["Percpu"] - sizes_before["Percpu"] < ROUNDS
    assert sizes["VmallocUsed"] - sizes_before["VmallocUsed"] < 4 * ROUNDS
    assert sizes_before["MemAvailable"] - sizes["MemAvailable"] < 512 * ROUNDS
