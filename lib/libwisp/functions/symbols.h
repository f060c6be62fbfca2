/* SPDX-License-Identifier: MIT */
/* Names for the functions of this process. For one thread at a time; safe in a signal handler. */
#ifndef LIBWISP_FUNCTIONS_SYMBOLS_H
#define LIBWISP_FUNCTIONS_SYMBOLS_H

#include "arena/base.h"

#define MAX_FUNCTION_NAME 900

/* The symbol that starts at @function, or else "FILE+0x1f". */
void name_function(void *function, char name[MAX_FUNCTION_NAME + 1]);

/* After a library was unloaded. */
void forget_symbols(void);

static inline notrace size_t hash_address(uintptr_t address)
{
	return (size_t)((uint64_t)address * 0x9e3779b97f4a7c15ULL >> 40);
}

#endif
