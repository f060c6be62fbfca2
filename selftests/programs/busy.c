// SPDX-License-Identifier: GPL-2.0-only
/*
 * busy ROUNDS: work that can be counted. Each round is a span with a failed system call, a sleep
 * of 1 ms and a new page, which touch_page() faults in. Prints the pid. With a second
 * argument, it then stays until its standard input ends.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
#include <wisp/wisp.h>

__attribute__((noinline)) static void touch_page(char *page)
{
	*page = 1;
}

int main(int argc, char **argv)
{
	long rounds = argc > 1 ? atol(argv[1]) : 1, page_size = sysconf(_SC_PAGESIZE);
	char *pages = mmap(NULL, rounds * page_size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (pages == MAP_FAILED)
		return 1;
	for (long round = 0; round < rounds; round++) {
		WISP_BEGIN("round", "number", round, "half", 0.5, "text", "a \"b\", c");
		if (!chdir("/no/such/folder"))
			return 1;
		nanosleep(&(struct timespec){ .tv_nsec = 1000000 }, NULL);
		touch_page(pages + round * page_size);
		WISP_COUNTER("rounds", round);
		WISP_END("round");
	}
	printf("%d\n", getpid());
	fflush(stdout);
	while (argc > 2 && getchar() != EOF)
		;
	return 0;
}
