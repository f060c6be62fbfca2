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
 * The function at @address in what process @pid has mapped, with a name that is good until the
 * next call; or, with no name, the stretch around it in which none is known.
 */
struct symbol symbol_files_find(struct symbol_files *files, u32 pid, struct mapped_file *file,
				u64 address);
void symbol_files_free(struct symbol_files *files);

#endif
