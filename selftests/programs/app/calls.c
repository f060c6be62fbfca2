// SPDX-License-Identifier: GPL-2.0-only
/*
 * For -finstrument-functions. It has its own malloc() and open(), which are instrumented and fire
 * events, and which libc and libwisp call before and between everything else.
 */
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <wisp/wisp.h>

void *__libc_malloc(size_t size);

void *malloc(size_t size)
{
	WISP_EVENT("allocation", "size", size);
	return __libc_malloc(size);
}

int open64(const char *path, int flags, int mode)
{
	WISP_EVENT("opening", "path", path);
	return (int)syscall(SYS_openat, -100, path, flags, mode);
}

static __attribute__((constructor(101))) void early(void)
{
	WISP_EVENT("constructed");
}

static int fibonacci(int n)
{
	return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

/* Arguments are libraries to load, call and unload in turn. */
int main(int argc, char **argv)
{
	void *volatile memory = malloc(12345);

	free(memory);
	for (int i = 1; i < argc; i++) {
		void *plugin = dlopen(argv[i], RTLD_NOW);

		((void (*)(int))dlsym(plugin, "fire"))(0);
		dlclose(plugin);
	}
	return fibonacci(10) != 55;
}
