// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>
#include <string.h>
#include <wisp/wisp.h>

#include "loops.h"

#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "provider.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define RING_SLOTS ((8U << 20) / sizeof(struct slot))
#define ROUTES 100000
#define GROUPS 4096
#define PACKETS 16384
#define IN_GROUP 0x8000

/* The least that a tracer can do: the counter and the fields, in a ring as large as wisp's. */
struct slot {
	uint64_t time;
	uint32_t port;
	uint32_t len;
};

static __thread struct slot *ring;
static __thread uint64_t ring_head;

void make_bare_ring(void)
{
	ring = memset(aligned_alloc(64, RING_SLOTS * sizeof(*ring)), 1, RING_SLOTS * sizeof(*ring));
}

ALWAYS_INLINE void fire(enum peer peer, uint32_t port, uint32_t len)
{
	if (peer == BARE) {
		uint64_t head = ring_head;

		ring[head % RING_SLOTS] = (struct slot){ wisp_counter_(), port, len };
		__atomic_store_n(&ring_head, head + 1, __ATOMIC_RELEASE);
	} else if (peer == WISP) {
		WISP_EVENT("bench:packet", "port", port, "len", len);
	} else if (peer == LTTNG) {
		lttng_ust_tracepoint(bench, packet, port, len);
	}
	__asm__ volatile("" : : "r"(port), "r"(len) : "memory");
}

ALWAYS_INLINE void tight(enum peer peer, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		fire(peer, i, count);
}

/* 75 steps of a multiplication (3 cycles) and an addition (1), each waiting for the last. */
ALWAYS_INLINE void arithmetic(enum peer peer, uint32_t count)
{
	uint64_t value = count, factor = 0x9e3779b97f4a7c15;

	__asm__("" : "+r"(factor));
	for (uint32_t i = 0; i < count; i++) {
		fire(peer, i, (uint32_t)value);
#pragma GCC unroll 75
		for (int step = 0; step < 75; step++) {
			value = value * factor + factor;
			__asm__ volatile("" : "+r"(value));
		}
		fire(peer, i, (uint32_t)value);
	}
}

/* DIR-24-8: a table for the first 24 bits, and groups of 256 entries for longer prefixes. */
static uint16_t first_level[1 << 24];
static uint16_t groups[GROUPS][256];
static uint8_t neighbours[256][12];

static struct packet {
	uint8_t addresses[12];
	uint16_t header[10];
	uint8_t rest[32];
} packets[PACKETS];

static uint32_t random_address(void)
{
	return (uint32_t)random() << 16 ^ (uint32_t)random();
}

/* Shorter prefixes are added first, so that longer ones replace them. */
static void add_route(uint32_t address, int length, uint16_t port)
{
	static uint16_t group_count;
	uint16_t *entry = &first_level[address >> 8];

	address &= ~0U << (32 - length);
	if (length <= 24) {
		for (uint32_t i = 0; i < 1U << (24 - length); i++)
			first_level[(address >> 8) + i] = port;
		return;
	}
	if (!(*entry & IN_GROUP) && group_count < GROUPS) {
		for (int i = 0; i < 256; i++)
			groups[group_count][i] = *entry;
		*entry = IN_GROUP | group_count++;
	}
	for (uint32_t i = 0; *entry & IN_GROUP && i < 1U << (32 - length); i++)
		groups[*entry & ~IN_GROUP][address % 256 + i] = port;
}

void build_routes(void)
{
	for (int i = 0; i < ROUTES; i++) {
		uint32_t address = random_address();
		int length = i < ROUTES - GROUPS ? 16 + 9 * i / (ROUTES - GROUPS) : 28;

		add_route(address, length, (uint16_t)(i % 256));
		memcpy(&packets[random() % PACKETS].header[8], &address, sizeof(address));
	}
}

static inline uint16_t checksum(const uint16_t *header)
{
	uint32_t sum = 0;

	for (int i = 0; i < 10; i++)
		sum += header[i];
	sum = (sum >> 16) + (sum & 0xffff);
	return (uint16_t) ~(sum + (sum >> 16));
}

ALWAYS_INLINE void forwarding(enum peer peer, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		struct packet *packet = &packets[i % PACKETS];
		uint32_t address;
		uint16_t port;

		memcpy(&address, &packet->header[8], sizeof(address));
		fire(peer, i, packet->header[1]);
		port = first_level[address >> 8];
		if (port & IN_GROUP)
			port = groups[port & ~IN_GROUP][address % 256];
		packet->header[4]--;
		packet->header[5] = 0;
		packet->header[5] = checksum(packet->header);
		memcpy(packet->addresses, neighbours[port % 256], sizeof(packet->addresses));
		fire(peer, port, packet->header[1]);
	}
}

ALWAYS_INLINE void timed(enum peer peer, uint32_t count, uint32_t *ticks)
{
	for (uint32_t i = 0; i < count; i++) {
		uint64_t start = wisp_counter_();

		fire(peer, i, count);
		ticks[i] = (uint32_t)(wisp_counter_() - start);
	}
}

#define DEFINE_LOOP(loop, peer)                                                \
	static __attribute__((aligned(64))) void loop##_##peer(uint32_t count) \
	{                                                                      \
		loop(peer, count);                                             \
	}

#define DEFINE_LOOPS(peer)                                        \
	DEFINE_LOOP(tight, peer)                                  \
	DEFINE_LOOP(arithmetic, peer)                             \
	DEFINE_LOOP(forwarding, peer)                             \
	static void timed_##peer(uint32_t count, uint32_t *ticks) \
	{                                                         \
		timed(peer, count, ticks);                        \
	}

DEFINE_LOOPS(EMPTY)
DEFINE_LOOPS(BARE)
DEFINE_LOOPS(WISP)
DEFINE_LOOPS(LTTNG)

#define FOR_PEERS(loop) loop##_EMPTY, loop##_BARE, loop##_WISP, loop##_LTTNG

void (*const loops[LOOPS][PEERS])(uint32_t count) = {
	{ FOR_PEERS(tight) },
	{ FOR_PEERS(arithmetic) },
	{ FOR_PEERS(forwarding) },
};

void (*const timed_loops[PEERS])(uint32_t count, uint32_t *ticks) = { FOR_PEERS(timed) };
