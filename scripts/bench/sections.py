# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""What each part of the report shows, and the targets."""

from typing import Callable

from figures import KERNELS, UNKNOWN, Figure, Results, Section, Table, number, ratio

NAMES = {"store": "bare store", "wisp": "wisp", "ebpf": "eBPF", "ftrace": "ftrace",
         "lttng": "LTTng", "perf": "perf"}
LIVE_NAMES = {"wisp": "wisp", "ebpf": "eBPF", "ebpf-wakeup": "eBPF, wake-ups",
              "ftrace": "trace-cmd", "lttng": "LTTng", "perf": "perf"}

# The workload, its title, its events a hit, and the most that wisp may add to a hit on 6.1.
HEADLINES = [("kfree", "kmem:kfree", 1, 56), ("rejected", "rejected by ptr == 1", 1, 50),
             ("syscall", "system call, entry and exit", 2, 230),
             ("switch", "context switch", 1, 100)]
ALLOWANCE = {"6.1": 1.0, "6.12": 1.1}
COMPARISONS = {"unequal": "ptr != 0", "greater": "ptr > 0", "less": "ptr <= 0", "bits": "ptr & 1",
               "pid": "common_pid == N"}
NO_GROWTH = 1.05
COUNT = "instructions"


def costs(results: Results) -> Section:
    section = Section()
    for kernel in KERNELS:
        rows = [[title, *(number(events * results.get(f"costs-{kernel}", workload, tracer))
                          for tracer in NAMES)] for workload, title, events, _ in HEADLINES]
        rows += [[f"payload of {size} bytes",
                  *(number(results.get(f"costs-{kernel}", f"payload-{size}", tracer))
                    for tracer in NAMES)] for size in (4, 16, 64, 256)]
        section.tables.append(Table([f"Linux {kernel}", *NAMES.values()], rows))
    return section


def cost_targets(results: Results) -> Section:
    figures = []
    for kernel in KERNELS:
        run = f"costs-{kernel}"
        figures += [Figure(f"{kernel}: {title}",
                           round(events * results.get(run, workload, "wisp"), 1), COUNT,
                           most * ALLOWANCE[kernel]) for workload, title, events, most in HEADLINES]
        figures += [Figure(f"{kernel}: rejected by {text}",
                           round(results.get(f"variants-{kernel}", f"rejected-{name}", "wisp"), 1),
                           COUNT, 50 * ALLOWANCE[kernel]) for name, text in COMPARISONS.items()]
        figures += [
            Figure(f"{kernel}: kmem:kfree, size", round(results.get(run, "kfree", "wisp", "bytes"), 1),
                   "bytes", 20),
            Figure(f"{kernel}: kmem:kfree by direct capture",
                   results.get(run, "kfree", "wisp-direct"), COUNT, 130),
            Figure(f"{kernel}: kmem:kfree through the bridge, against ftrace",
                   ratio(results.get(run, "kfree", "wisp-bridge"),
                         results.get(run, "kfree", "ftrace")), "x", 1),
            Figure(f"{kernel}: rejected in a direct capture",
                   results.get(run, "rejected", "wisp-direct"), COUNT),
            Figure(f"{kernel}: rejected in the bridge",
                   results.get(run, "rejected", "wisp-bridge"), COUNT),
            Figure(f"{kernel}: system call by name",
                   2 * results.get(f"variants-{kernel}", "syscall-named", "wisp"), COUNT),
        ]
    return Section(figures=figures)


def distribution(results: Results) -> Section:
    keys = {"p50": "median", "p99": "p99", "p999": "p99.9", "max": "maximum"}
    return Section([Table([f"Linux {kernel}", *NAMES.values()],
                          [[title, *(number(results.get(f"costs-{kernel}", "hit-by-hit", tracer, key))
                                     for tracer in NAMES)] for key, title in keys.items()])
                    for kernel in KERNELS])


def live(results: Results) -> Section:
    section = Section()
    for kernel in KERNELS:
        rows = []
        for workload, title, events, _ in HEADLINES:
            for key, what in (("cost", "instructions"), ("bytes", "bytes")):
                cells = [number(events * results.get(f"live-{kernel}", workload, tracer, key))
                         for tracer in LIVE_NAMES]
                if set(cells) != {"-"}:
                    rows.append([f"{title}: {what}", *cells])
        section.tables.append(Table([f"Linux {kernel}", *LIVE_NAMES.values()], rows))
    return section


def hackbench(results: Results) -> Section:
    names = {"wisp": "wisp", "wisp-default": "wisp, default events", **LIVE_NAMES,
             "ftrace": "ftrace"}
    section = Section()
    for kernel in KERNELS:
        def get(tracer: str, key: str, reader: str, run: str = f"hackbench-{kernel}") -> float:
            return results.get(run, "hackbench", tracer, key, reader)

        rows = [[name, *(number(100 * ratio(get(tracer, "added_time", reader),
                                            get(tracer, "idle_time", reader)), 1)
                         for reader in ("none", "live")),
                 number(get(tracer, "recorder_time", "live") / 1e6)]
                for tracer, name in names.items()]
        section.tables.append(Table([f"Linux {kernel}", "% added, no reader", "% added, live reader",
                                     "recorder, million instructions"], rows))
        section.figures.append(Figure(f"{kernel}: wisp's probes on hackbench, against ftrace's",
                                      ratio(get("wisp", "added_time", "none"),
                                            get("ftrace", "added_time", "none")), "x", 0.2))
    return section


def growth(results: Results) -> Section:
    figures = []
    for kernel in KERNELS:
        def get(run: str, workload: str, key: str = "cost", kernel: str = kernel) -> float:
            return results.get(f"{run}-{kernel}", workload, "wisp", key)

        pairs = {
            "kmem:kfree on one of 4 CPUs, against 1 CPU":
                (get("cpus4", "kfree"), get("cpus1", "kfree")),
            **{f"kmem:kfree on {count} CPUs at once, against 1":
               (get(f"cpus{count}", "all-cpus", "elapsed_cost"), get("cpus1", "all-cpus"))
               for count in (2, 4)},
            "kmem:kfree with all system calls enabled, against alone":
                (get("variants", "kfree-crowded"), get("cpus1", "kfree")),
            "getppid with all system calls enabled, against alone":
                (get("variants", "syscall-crowded"), get("variants", "syscall-named")),
            **{f"{title} with 500 processes in -p, against 1":
               (get("variants", f"{workload}-tasks-500"), get("variants", f"{workload}-tasks-1"))
               for workload, title in (("kfree", "kmem:kfree"), ("switch", "context switch"))},
        }
        figures += [Figure(f"{kernel}: {name}", ratio(*pair), "x", NO_GROWTH)
                    for name, pair in pairs.items()]
    return Section(figures=figures)


def sustained(results: Results) -> Section:
    guests = {"sustained": "1 counting CPU", "parallel": "2 emulated CPUs"}
    table = Table(["million events a second", "wisp", "trace-cmd", "perf"], [])
    section = Section([table])
    for kernel in KERNELS:
        for run, guest in guests.items():
            ours, *peers = (results.get(f"{run}-{kernel}", "sustained", tracer, "rate") / 1e6
                            for tracer in ("wisp", "ftrace", "perf"))
            table.rows.append([f"{kernel}, {guest}", *(number(r, 2) for r in (ours, *peers))])
            best = max(peers) if sum(peers) > 0 else UNKNOWN
            section.figures.append(Figure(f"{kernel}, {guest}: rate against the better peer",
                                          ratio(ours, best), "x", at_least=3))
    return section


def sizes(results: Results) -> Section:
    figures = []
    for kernel in KERNELS:
        def per_event(name: str, key: str = "file", run: str = f"sizes-{kernel}") -> float:
            file = results.files.get(run, {}).get(name)
            return ratio(file[key], file["events"]) if file and not file["lost"] else UNKNOWN

        figures += [
            Figure(f"{kernel}: an event in wisp's plain file", per_event("plain.wisp"), "bytes", 20),
            Figure(f"{kernel}: in wisp's compressed file", per_event("compressed.wisp"), "bytes",
                   per_event("compressed.dat")),
            Figure(f"{kernel}: the same, against trace-cmd's events alone",
                   ratio(per_event("compressed.wisp"), per_event("compressed.dat", "data")), "x", 1),
        ]
    return Section(figures=figures)


def ring(results: Results) -> Section:
    runs = results.files.get("ring") or [dict(threads=1, store=UNKNOWN, ring=UNKNOWN, ratio=UNKNOWN)]
    return Section(
        [Table(["threads", "bare store, ns", "ring, ns"],
               [[str(run["threads"]), number(run["store"], 1), number(run["ring"], 1)]
                for run in runs])],
        [Figure(f"the ring's write against the bare store, threads: {run['threads']}", run["ratio"],
                "x", 1.2) for run in runs])


def self_described(name: str) -> Callable[[Results], Section]:
    """For a benchmark whose file has its own method, figures and targets."""
    def section(results: Results) -> Section:
        file = results.files.get(name)
        if not file:
            return Section(figures=[Figure(f"make bench-{name}", UNKNOWN, "", UNKNOWN)])
        return Section(text=file["method"], figures=[
            Figure(f["name"], UNKNOWN if f["value"] is None else f["value"], f.get("unit", ""),
                   f.get("at_most"), f.get("at_least")) for f in file["figures"]])
    return section


# The marker on the page, the title on the terminal, and the contents.
SECTIONS: list[tuple[str, str, Callable[[Results], Section]]] = [
    ("costs", "Instructions added to a hit, with no reader", costs),
    ("targets", "wisp's kinds of probe", cost_targets),
    ("distribution", "Instructions, hit by hit", distribution),
    ("live", "With a live reader", live),
    ("hackbench", "hackbench", hackbench),
    ("growth", "Growth with CPUs, events and tasks", growth),
    ("sustained", "The highest rate with no loss", sustained),
    ("sizes", "Bytes an event, on redis-server", sizes),
    ("ring", "The ring's writer, natively", ring),
    ("app", "Application events, natively", self_described("app")),
    ("read", "Reading, natively", self_described("read")),
]
