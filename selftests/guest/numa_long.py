# SPDX-License-Identifier: GPL-2.0-only
"""Twelve CPUs in two NUMA nodes."""
# guest: --cpus 12,sockets=12 --qemu='-object memory-backend-ram,id=a,size=512M -object memory-backend-ram,id=b,size=512M -numa node,cpus=0-7,memdev=a -numa node,cpus=8-11,memdev=b'
# kernels: 6.12

from harness import info, run
from recording import OUR_SEEKS, SEEK, WORKLOAD, affinities, started, status


def drainers(name):
    return [cpus for thread, cpus in affinities(status(name)["pid"]) if thread == "wisp-drain"]


def test_each_node_is_drained_in_parallel_from_its_own_cpus():
    with started("wide", *OUR_SEEKS, "--no-user", "-b", "1M"):
        for cpu in range(12):
            run("taskset", "-c", cpu, WORKLOAD, "seeks", 1, 40_000, 1000)
        assert drainers("wide") == ["0-7", "0-7", "8-11"]
    assert info()["by_event"] == {SEEK: 12 * 40_000}


def test_the_recorders_cpus_come_before_the_node():
    with started("narrow", *OUR_SEEKS, "--recorder-cpus", "2,3"):
        assert drainers("narrow") == ["2-3"] * 3
