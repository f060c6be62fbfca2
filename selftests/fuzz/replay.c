// SPDX-License-Identifier: GPL-2.0-only
/* Stands in for libFuzzer in "make test": feeds a target its seeds. */
#include <glob.h>
#include <stdint.h>
#include <sys/stat.h>

#include <kselftest.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerInitialize(int *argc, char ***argv) __attribute__((weak));

static void replay(const char *path)
{
	FILE *file = fopen(path, "rb");
	struct stat status;
	uint8_t *data;

	if (!file || fstat(fileno(file), &status))
		ksft_exit_fail_perror(path);
	/* Of the exact size, so that the sanitizer sees a read past the end. */
	data = malloc(status.st_size);
	if (!data || fread(data, 1, status.st_size, file) != (size_t)status.st_size)
		ksft_exit_fail_perror(path);
	fclose(file);
	LLVMFuzzerTestOneInput(data, status.st_size);
	free(data);
}

int main(int argc, char **argv)
{
	glob_t seeds;

	ksft_print_header();
	if (glob(SEEDS "/*", 0, NULL, &seeds))
		ksft_exit_fail_msg("no seeds in %s\n", SEEDS);
	if (LLVMFuzzerInitialize)
		LLVMFuzzerInitialize(&argc, &argv);
	ksft_set_plan(1);
	for (size_t i = 0; i < seeds.gl_pathc; i++) {
		ksft_print_msg("%s\n", seeds.gl_pathv[i]);
		replay(seeds.gl_pathv[i]);
	}
	ksft_test_result_pass("%zu seeds\n", seeds.gl_pathc);
	globfree(&seeds);
	ksft_finished();
}
