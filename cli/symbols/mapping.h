/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* A stretch of a process's memory that holds code. */
#ifndef SYMBOLS_MAPPING_H
#define SYMBOLS_MAPPING_H

#include "util/base.h"

struct code_mapping {
	u64 start;
	u64 end;
	u64 offset; /* of @start in the file */
	u64 inode; /* 0 if unknown */
	const char *path; /* as the process sees it */
	/* On whose word this is. Unless that is root, the file must be theirs or public. */
	u32 uid;
};

struct mapped_file {
	struct code_mapping mapping;
	u64 file_key; /* 0 at first; then it saves opening the file again */
};

#endif
