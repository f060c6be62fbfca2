// SPDX-License-Identifier: GPL-2.0-only
/* A user's first program: two threads serve 100 requests each, and request 42 sleeps for 0.5 s. */
#include <pthread.h>
#include <stdint.h>
#include <unistd.h>
#include <wisp/wisp.h>

static void *serve(void *first)
{
	for (int id = (intptr_t)first; id < 200; id += 2) {
		WISP_BEGIN("request", "id", id, "big", id + (1ULL << 40), "path", "/index");
		if (id == 42)
			usleep(500000);
		WISP_END("request");
	}
	return NULL;
}

int main(void)
{
	pthread_t other;

	if (pthread_create(&other, NULL, serve, (void *)1))
		return 1;
	serve(NULL);
	return pthread_join(other, NULL);
}
