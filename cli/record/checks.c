// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <signal.h>

#include "record/checks.h"
#include "util/log.h"

static int check_pids(const struct record_options *options)
{
	array_for_each(pid, &options->pids) {
		if (kill(*pid, 0) && errno == ESRCH) {
			log_error("-p: there is no process %d", *pid);
			return -ESRCH;
		}
	}
	return 0;
}

static int check_cpus(const char *option, const struct cpu_list *cpus)
{
	struct cpu_list possible;

	if (cpu_list_read(&possible, "possible"))
		return 0;
	for_each_cpu(cpu, cpus) {
		if (!cpu_list_has(&possible, cpu)) {
			log_error("%s: this machine has no CPU %u; 'lscpu' lists its CPUs", option,
				  cpu);
			return -EINVAL;
		}
	}
	return 0;
}

int check_options(const struct record_options *options)
{
	int err = check_cpus("-C", &options->cpus);

	err = err ?: check_cpus("--recorder-cpus", &options->recorder_cpus);
	return err ?: check_pids(options);
}

static void leave_out(struct cpu_list *cpus, const char *list)
{
	struct cpu_list unwanted, rest = {};

	if (cpu_list_read(&unwanted, list))
		return;
	for_each_cpu(cpu, cpus) {
		if (!cpu_list_has(&unwanted, cpu))
			cpu_list_add(&rest, cpu);
	}
	/* Started on those alone, as by `taskset -c ISOLATED wisp record -- COMMAND`. */
	if (!cpu_list_count(&rest) && !cpu_list_read(cpus, "online")) {
		for_each_cpu(cpu, cpus) {
			if (!cpu_list_has(&unwanted, cpu))
				cpu_list_add(&rest, cpu);
		}
	}
	if (cpu_list_count(&rest))
		*cpus = rest;
}

int place_recorder(const struct record_options *options)
{
	struct cpu_list before, cpus;
	int err;

	if (cpu_list_count(&options->recorder_cpus)) {
		err = cpu_list_set_affinity(&options->recorder_cpus);
		if (err)
			log_error(
				"--recorder-cpus: wisp cannot run there; they are offline, or outside its cpuset");
		return err;
	}
	if (cpu_list_get_affinity(&before))
		return 0;
	cpus = before;
	leave_out(&cpus, "isolated");
	leave_out(&cpus, "nohz_full");
	/* An affinity that nobody set also takes in the CPUs that come online later. */
	if (memcmp(&cpus, &before, sizeof(cpus)))
		cpu_list_set_affinity(&cpus);
	return 0;
}
