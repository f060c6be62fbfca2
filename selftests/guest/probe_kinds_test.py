# SPDX-License-Identifier: GPL-2.0-only
"""Compiled probes, the bridge and direct capture, beside each other and beside ftrace."""

import os
import re
import shutil

from ftrace import TRACEFS, Ftrace
from harness import WISP, events, run, wait_until, wisp
from kernel_events import (MIX, ODD_CALLS, between_marks, by_name, fields_of, listing, missing_from,
                           nested, record)
from recording import started, status


def test_every_compiled_probe_equals_the_bridge():
    listed = listing("sched, task, irq, irq_vectors, ipi, kmem, raw_syscalls")
    compiled = [name for name, line in listed.items() if line["kind"] == "compiled"]
    assert {"sched:sched_switch", "kmem:kmalloc", "raw_syscalls:sys_enter"} <= set(compiled)
    # The inner recording has the bridge, so the outer one has all that it has.
    layers = nested(["-e", ",".join(compiled)], ["-e", ",".join(f"bridge:{name}*" for name in compiled)])
    said = wisp(*layers, "sh", "-c", f"{MIX}; sleep 0.1").stderr
    assert said.count(", 0 lost") == 2
    skipped = re.findall(r"^  (\S+): the kernel does not let perf", said, re.M)
    assert set(skipped) <= {"irq_vectors:irq_work_exit"}
    ours, bridged = by_name(events("0.wisp")), by_name(events("1.wisp"))

    def key(event):
        return event["cpu"], event["tid"], repr(event["fields"])
    for name in compiled:
        print(name, len(ours[name]), len(bridged[name]))
    for name in compiled:
        assert not missing_from(ours[name], bridged[name], key), name


def test_flags_states_and_addresses_are_shown_as_tracefs_shows_them():
    shown = {"kmem:kmalloc": r"call_site=([\w.]+\+\w+).* gfp_flags=(\S+)",
             "sched:sched_switch": r"prev_state=(\S+)",
             "timer:hrtimer_start": r"function=(\w+).* mode=(\S+)",
             "sock:inet_sock_set_state": r"oldstate=(\S+) newstate=(\S+)",
             "rcu:rcu_utilization": r"((?:Start|End) context switch)"}
    run("ip", "link", "set", "lo", "up")
    with Ftrace(*shown) as peer:
        (peer.folder / "tracing_on").write_text("0")
        (peer.folder / "trace").write_text("")
        wisp("record", "-F", "-e", ",".join(shown), "--", MIX, peer.folder)
        theirs = (peer.folder / "trace").read_text()
        (peer.folder / "trace").write_text("")
    ours = wisp("print").stdout
    for name, pattern in shown.items():
        pattern = f"{name.split(':')[1]}:? .*?{pattern}"
        assert set() < set(re.findall(pattern, theirs)) <= set(re.findall(pattern, ours)), name


def test_direct_capture_equals_the_fields_of_ftrace():
    run("ip", "link", "set", "lo", "up")
    with Ftrace("net:net_dev_start_xmit", "sched:sched_process_exec") as peer:
        ours = record("-e", "net_dev_start_xmit(dev->name, skb->len, skb->ip_summed, skb)", "-e",
                      "sched_process_exec(file = bprm->file->f_path.dentry->d_name.name, p->pid,"
                      " p->in_execve, bprm->point_of_no_return)", command=[MIX])
    sent = [{"dev->name": fields["name"], "skb->len": fields["len"],
             "skb->ip_summed": fields["ip_summed"], "skb": hex(fields["skbaddr"])}
            for fields in fields_of(peer.events, "xmit")]
    captured = fields_of(ours, "net:net_dev_start_xmit")
    assert len(captured) > 5 and all(fields in sent for fields in captured)
    assert any(fields["skb->ip_summed"] for fields in captured)
    assert fields_of(ours, "sched_process_exec") == [
        {"file": "kernel_mix", "p->pid": fields["pid"], "p->in_execve": 1,
         "bprm->point_of_no_return": 1}
        for fields in fields_of(peer.events, "exec") if fields["filename"] == str(MIX)]


def test_bad_pointers_give_null():
    first = "regs->di" if os.uname().machine == "x86_64" else "regs->orig_x0"
    ours = record("-e", f"sys_enter(kernel={first}.string, user={first}.ustring)", "--filter",
                  f"id == {121 if 'di' in first else 155}",
                  "-e", "sched_switch(next->pid, next->mm->task_size)", command=[ODD_CALLS])
    assert fields_of(ours, "sys_enter") == [
        {"kernel": None, "user": text} for text in (None, None, "in user space", None, None)]
    assert {fields["next->mm->task_size"] for fields in fields_of(ours, "sched_switch")
            if not fields["next->pid"]} == {None}


def test_filters_select_what_the_filter_files_of_tracefs_select():
    tests = {"kmem:kmalloc": "bytes_req > 40 && !(gfp_flags & 0x100) && comm ~ 'kernel_*'",
             "raw_syscalls:sys_exit": "ret < 0 || cpu == 1 && comm == 'renamed'"}
    direct = {"kmalloc(bytes_req)": tests["kmem:kmalloc"],
              "sys_exit(ret)": tests["raw_syscalls:sys_exit"]}
    marks = "syscalls:sys_exit_getppid"

    def options(filters, prefix=""):
        return ["-e", marks, *(word for name, text in filters.items()
                               for word in ("-e", prefix + name, "--filter", text))]

    def selected(recorded):
        named = by_name(between_marks(recorded))
        return ([event["fields"]["bytes_req"] for event in named["kmem:kmalloc"]],
                [event["fields"]["ret"] for event in named["raw_syscalls:sys_exit"]
                 if event["fields"]["ret"] <= 0])
    with Ftrace(marks, *tests, filters=tests) as peer:
        wisp(*nested(options(tests), options(tests, "bridge:"), options(direct)), MIX, peer.folder)
    theirs = selected(peer.events)
    assert len(theirs[0]) > 5 and len(theirs[1]) > 2
    for number in range(3):
        assert selected(events(f"{number}.wisp")) == theirs, number


def test_filters_take_the_ids_of_a_pid_namespace_and_names_of_functions():
    run("unshare", "--pid", "--fork", "--mount-proc", WISP, "record",
        "-e", "sched_process_exec", "--filter", "pid == common_pid".replace("common_pid", "1") +
        " || pid < 20 && common_pid < 20", "-e", "kmalloc", "--filter",
        "call_site.function == load_elf_phdrs", "--", ODD_CALLS)
    [started_program] = events(name="sched:sched_process_exec")
    assert started_program["fields"]["pid"] == started_program["tid"] < 20
    assert set(re.findall(r"call_site=(\w+)", wisp("print").stdout)) == {"load_elf_phdrs"}


def test_events_and_types_of_a_module_loaded_later():
    def make_tunnel(number):
        run("ip", "l2tp", "add", "tunnel", "tunnel_id", number, "peer_tunnel_id", 9, "udp_sport",
            5000 + number, "udp_dport", 5000, "local", "127.0.0.1", "remote", "127.0.0.1")
        run("ip", "l2tp", "del", "tunnel", "tunnel_id", number)
    run("ip", "link", "set", "lo", "up")
    assert not (TRACEFS / "events/l2tp").exists()
    with started("later", "-o", "later.wisp", "-e", "*register*"):
        run("modprobe", "l2tp_netlink")
        wait_until(lambda: "l2tp:register_tunnel" in str(status("later")), "the module's events")
        wisp("enable", "later", "delete_tunnel(tunnel->tunnel_id, tunnel->name, tunnel->encap)")
        make_tunnel(7)
    recorded = events("later.wisp")
    assert [(fields["tunnel_id"], fields["peer_tunnel_id"])
            for fields in fields_of(recorded, "l2tp:register_tunnel")] == [(7, 9)]
    assert fields_of(recorded, "l2tp:delete_tunnel") == [
        {"tunnel->tunnel_id": 7, "tunnel->name": "tunl 7", "tunnel->encap": 0}]
    wait_until(lambda: not run("modprobe", "-r", "l2tp_netlink", status=None).returncode, "rmmod")


def test_list_shows_fields_arguments_and_kinds_with_or_without_root():
    listed = listing("kfree, net_dev_xmit, sys_enter_close, fault_begin")
    assert [line["kind"] for line in listed.values()] == [
        "compiled", "bridge", "compiled", "counter"]
    xmit = listed["net:net_dev_xmit"]
    assert [field["name"] for field in xmit["fields"]] == ["skbaddr", "len", "rc", "name"]
    assert xmit["arguments"][0] == {"name": "skb", "type": "struct sk_buff *"}

    copy = shutil.copy(WISP, "/dev/shm/wisp-for-nobody")
    try:
        plain = run(copy, "list", "net_dev_xmit", user="nobody", cwd="/")
    finally:
        os.unlink(copy)
    assert "struct sk_buff *skb" in plain.stdout and "sudo" in plain.stderr


def test_mistakes_end_with_status_2_before_anything_starts():
    for options, advice in [(["-e", "sched_swich"], "Did you mean sched:sched_switch"),
                            (["-e", "kfree", "--filter", "prt == 1"], "^\nThe fields of kmem:kfree")]:
        assert advice in wisp("record", *options, "--", "touch", "ran", status=2).stderr
        assert not os.listdir()
