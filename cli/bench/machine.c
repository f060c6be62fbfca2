// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/mount.h>
#include <unistd.h>
#include <wisp/bench.h>

#include "bench/machine.h"
#include "bench/process.h"
#include "util/log.h"

#define DEVICE "/dev/" WISP_BENCH_NAME
#define TRACEFS "/sys/kernel/tracing"

volatile sig_atomic_t machine_stop_signal;

static ARRAY(const char *) loaded_modules;
static bool mounted_tracefs;

static void note_signal(int number)
{
	machine_stop_signal = number;
}

static void catch_signals(void)
{
	static const int numbers[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE };
	struct sigaction action = { .sa_handler = note_signal, .sa_flags = SA_RESTART };

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		sigaction(numbers[i], &action, NULL);
}

static int run_modprobe(struct trial *trial, const char *options, const char *name)
{
	struct process modprobe = { .must_finish = true };
	int err;

	process_add_words(&modprobe, "modprobe");
	process_add_words(&modprobe, options);
	process_add(&modprobe, "%s", name);
	err = process_run(&modprobe, trial);
	process_free(&modprobe);
	return err;
}

int machine_load_module(struct trial *trial, const char *name)
{
	char *path = xasprintf("/sys/module/%s", name);
	bool present = !access(path, F_OK);
	int err = present ? 0 : run_modprobe(trial, "", name);

	if (!present && !err)
		*array_append(&loaded_modules) = name;
	free(path);
	return err;
}

static void unload_module(const char *name)
{
	struct trial outcome = {};

	/* A bridged event pins its module until the kernel has let go of it, in the background. */
	for (int tries = 0; tries < 20; tries++) {
		if (!run_modprobe(&outcome, "-r", name))
			return;
		usleep(100000);
	}
	log_warning("%s stays loaded: %s", name, outcome.failure);
}

static int open_device(struct bench_setup *setup)
{
	struct trial outcome = {};

	if (machine_load_module(&outcome, WISP_BENCH_NAME)) {
		log_error("cannot load the benchmark's module: %s\n"
			  "Install it with 'sudo make install', or load it with\n"
			  "'sudo insmod build/$(uname -r)/" WISP_BENCH_NAME ".ko'.",
			  outcome.failure);
		return -ENODEV;
	}
	setup->device = open(DEVICE, O_RDWR | O_CLOEXEC);
	if (setup->device < 0) {
		log_error("cannot open " DEVICE ": %m");
		return -ENODEV;
	}
	return 0;
}

static int make_folder(struct bench_setup *setup)
{
	const char *parent = getenv("TMPDIR") ?: "/tmp";
	char *folder = xasprintf("%s/wisp-bench-XXXXXX", parent);

	if (!mkdtemp(folder)) {
		log_error("cannot make a folder in %s: %m\nName another in TMPDIR.", parent);
		free(folder);
		return -EIO;
	}
	setup->folder = folder;
	return 0;
}

int machine_prepare(struct bench_setup *setup)
{
	setup->device = -1;
	if (geteuid()) {
		log_error("tracing the kernel needs root; run 'sudo wisp bench'");
		return -EPERM;
	}
	catch_signals();
	if (make_folder(setup) || open_device(setup))
		return -EIO;
	/* Each tracer would otherwise mount it, and leave it mounted. */
	if (access(TRACEFS "/events", F_OK))
		mounted_tracefs = !mount("tracefs", TRACEFS, "tracefs", 0, NULL);
	return 0;
}

static int remove_below(const char *path, const struct stat *status, int kind, struct FTW *where)
{
	if (where->level)
		remove(path);
	return 0;
}

void machine_empty_folder(const char *folder)
{
	nftw(folder, remove_below, 8, FTW_DEPTH | FTW_PHYS);
}

void machine_restore(struct bench_setup *setup)
{
	if (setup->device >= 0)
		close(setup->device);
	while (loaded_modules.count)
		unload_module(loaded_modules.items[--loaded_modules.count]);
	array_free(&loaded_modules);
	if (mounted_tracefs)
		umount(TRACEFS);
	if (setup->folder) {
		machine_empty_folder(setup->folder);
		rmdir(setup->folder);
		free((char *)setup->folder);
	}
}
