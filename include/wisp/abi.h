/* SPDX-License-Identifier: MIT */
/*
 * All that the inline code in a program knows of libwisp. It is frozen into users' binaries, so
 * nothing here ever changes; a later library can keep inline code out by leaving the thread's
 * gates shut. None of it is for direct use: see wisp.h.
 */
#ifndef WISP_ABI_H
#define WISP_ABI_H

#include <stddef.h>
#include <stdint.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "wisp runs on little-endian machines only; build with -DWISP_DISABLE"
#endif

#ifdef __cplusplus
extern "C" {
#define WISP_INLINE_ inline __attribute__((always_inline, no_instrument_function))
#else
/* Not static, so that inline functions with external linkage may call it. */
#define WISP_INLINE_ \
	extern inline __attribute__((gnu_inline, always_inline, no_instrument_function))
#endif

#ifndef WISP_API
#define WISP_API __attribute__((visibility("default")))
#endif

#define WISP_MAX_FIELDS 9 /* a key and eight pairs */
#define WISP_MAX_STRING 1024
#define WISP_MAX_BYTES 2048
#define WISP_MAX_BATCH 3968 /* bytes of structs in one reservation */
#define WISP_MAX_DESCRIPTION 1024

enum wisp_phase {
	WISP_PHASE_INSTANT,
	WISP_PHASE_BEGIN,
	WISP_PHASE_END,
	WISP_PHASE_ASYNC_BEGIN,
	WISP_PHASE_ASYNC_END,
	WISP_PHASE_COUNTER
};

enum wisp_type {
	WISP_TYPE_UNSIGNED = 1,
	WISP_TYPE_SIGNED,
	WISP_TYPE_BOOL,
	WISP_TYPE_FLOAT,
	WISP_TYPE_POINTER,
	WISP_TYPE_STRING,
	WISP_TYPE_BYTES
};

/*
 * A field is a word: its type, its size, and its offset if it is a struct's member. A size of 0
 * means counted: 16 bits of length and flags, then the bytes, after all fields of fixed size.
 */
#define WISP_FIELD_(type, size, offset) \
	((uint32_t)(type) | (uint32_t)(size) << 4 | (uint32_t)(offset) << 18)
#define WISP_FIELD_TYPE_(field) ((field) % 16)
#define WISP_FIELD_SIZE_(field) ((field) >> 4 & 0x3fffU)
#define WISP_FIELD_OFFSET_(field) ((field) >> 18)

#define WISP_LENGTH_MASK 0x3fffU
#define WISP_LENGTH_CUT 0x4000U
#define WISP_LENGTH_NULL 0x8000U

/* A site is a pointer to one of these. */
struct wisp_switch {
	uint32_t epoch; /* 0: off. Otherwise it tells one recording from the next */
	uint32_t id;
};

#define WISP_UNREGISTERED 0xffffffffU
#define WISP_DESCRIPTION_MAGIC 0x31505357U /* "WSP1" */

/*
 * Followed by @field_count fields and a zero word, then by the names of the event and of its
 * fields, each ending in NUL. It has no pointers, so it is found and read in a binary as it is.
 */
struct wisp_description {
	struct wisp_switch initial; /* the two values above: where a site points at first */
	uint16_t size; /* with all that follows */
	uint16_t stride; /* the size of a reserved struct, or 0 */
	uint16_t phase;
	uint16_t field_count;
};

/* A number, or the length word and the bytes of a counted field. */
struct wisp_value {
	uint64_t bits;
	const void *data;
};

/*
 * A chunk starts with its commit word: the bytes in use, and above them the events. A record is
 * 64 bits of time, 16 of id, 16 of payload size, and the payload, with no padding.
 */
#define WISP_COMMIT_BYTES 0xffffU
#define WISP_COMMIT_EVENT 0x10000U
#define WISP_RECORD_HEAD 12U

/* Reserved structs follow this in a payload, from the next multiple of the alignment. */
struct wisp_batch {
	uint32_t commit; /* what the chunk's commit word becomes */
	uint16_t items; /* where the structs start in the chunk */
	uint16_t borrowed; /* not 0: the library must do the commit */
};

#define WISP_BATCH_ALIGN 16U

/* What a gate holds in place of an epoch. No switch ever shows these. */
#define WISP_GATE_SHUT 0xfffffffeU
#define WISP_GATE_BUSY 0xfffffffdU /* a write is in progress, and has perhaps been interrupted */

/* In a CPU's chunk, a record has the writer's 32-bit tid between its head and its payload. */
#define WISP_CPU_RECORD_HEAD 16U
#define WISP_CPU_MAX_INLINE 16U /* bytes of payload */

/* It reads as zeros after any fork. */
struct wisp_cpus {
	uint32_t limit; /* inline code adds to a chunk only if fewer bytes are in use */
	uint32_t reserved;
	/* Followed by a pointer for each CPU: its chunk, or NULL. */
};

struct wisp_thread {
	/* Events whose switch shows this epoch go to @chunk. */
	uint32_t gate;
	/* And those that show this one go to the chunk of the CPU. */
	uint32_t cpu_gate;

	char *chunk;
	const uint16_t *limit; /* the bytes that a chunk may use; it reads 0 after any fork */
	uint32_t idle_gate; /* what @gate is between writes */

	const struct wisp_cpus *cpus;
	void *rseq; /* the thread's struct rseq */
	uint64_t tid; /* in the upper half */
};

/* Other models of thread-local storage may call malloc(). */
WISP_API extern __thread struct wisp_thread wisp_thread_v1
	__attribute__((tls_model("initial-exec")));

/* Points @site at its switch, and returns that. With no @description, it is on in any recording. */
WISP_API const struct wisp_switch *wisp_register(const struct wisp_switch **site,
						 const struct wisp_description *description);

/* @payload is aligned to 4 bytes, and readable up to the next multiple of that. */
WISP_API void wisp_write_packed(const struct wisp_switch *event,
				const struct wisp_description *description, const void *payload,
				uint32_t size);
WISP_API void wisp_write_values(const struct wisp_switch *event,
				const struct wisp_description *description,
				const struct wisp_value *values);

WISP_API void *wisp_reserve(const struct wisp_switch *event,
			    const struct wisp_description *description, size_t count);
WISP_API void wisp_commit(void *items);

#ifdef __cplusplus
}
#endif

#endif
