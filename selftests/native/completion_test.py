# SPDX-License-Identifier: GPL-2.0-only
"""Bash completion, called as readline calls it."""

from pathlib import Path

from harness import TOP, cases, run

SCRIPT = f"""
. /usr/share/bash-completion/bash_completion
. {TOP}/scripts/install/completion.bash
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMP_LINE="$*" COMP_POINT=${{#COMP_LINE}}
_wisp
printf '%s\\n' "${{COMPREPLY[@]}}"
"""


@cases(("wisp st", {"start", "status", "stop"}),
       ("wisp record --overw", {"--overwrite"}),
       ("wisp record --clock ", {"counter", "monotonic"}),
       ("wisp record --context stack,p", {"stack,preempt"}),
       ("wisp record -o tr", {"trace.wisp"}),
       ("wisp record -d ", set()),
       ("wisp report s", {"sched", "syscalls"}),
       ("wisp latency --json tr", {"trace.wisp"}))
def test_completes(line, expected):
    Path("trace.wisp").touch()
    assert set(run("bash", "-c", SCRIPT, "bash", *line.split(" ")).stdout.split()) == expected
