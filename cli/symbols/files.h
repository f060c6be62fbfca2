/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Finds the file behind a mapping, and keeps the symbols of those that were used lately. */
#ifndef SYMBOLS_FILES_H
#define SYMBOLS_FILES_H

#include "symbols/elf_symbols.h"
#include "symbols/mapping.h"
#include "util/map.h"

/* A zeroed one is empty. */
struct symbol_files {
	struct map symbols;
	size_t memory;
	size_t largest;
};

/*
 * The symbols of what process @pid has at @mapping, good until the next call; or NULL.
 * @key, 0 at first, saves the next call for this mapping from opening the file.
 */
const struct elf_symbols *symbol_files_get(struct symbol_files *files, u32 pid,
					   const struct code_mapping *mapping, u64 *key);
void symbol_files_free(struct symbol_files *files);

#endif
