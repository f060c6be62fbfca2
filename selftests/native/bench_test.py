# SPDX-License-Identifier: GPL-2.0-only
"""The command line of `wisp bench`. Nothing here gets as far as the kernel."""

from harness import cases, wisp


def test_list_names_the_workloads_and_tracers():
    names = {line[2:].split()[0] for line in wisp("bench", "--list").stdout.splitlines() if line}
    assert names >= {"kfree", "hit-by-hit", "rejected", "payload-4", "payload-256", "syscall",
                     "switch", "all-cpus", "hackbench", "sustained",
                     "store", "wisp", "ftrace", "perf", "ebpf", "ebpf-wakeup", "lttng"}


@cases(("-w kfre", "no workload 'kfre'; choose from kfree,"),
       ("-w ,", "no workload"),
       ("-t wisp,dtrace", "no tracer 'dtrace'"),
       ("--reader maybe", "choose from none, live"),
       ("-b 3M", "power of two"),
       ("-r 0", "--rounds"),
       ("-n many", "--events"),
       ("kfree", "did you mean -w kfree?"))
def test_a_wrong_command_line_is_explained(words, message):
    result = wisp("bench", "--list", *words.split(), status=2)
    assert message in result.stderr
    assert not result.stdout
