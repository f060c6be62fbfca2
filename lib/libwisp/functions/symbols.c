// SPDX-License-Identifier: MIT
/*
 * Functions are named here, not by the recorder, which may come too late to see the process or be
 * unable to reach its files. The names also let -u choose among functions.
 */
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "symbols.h"

#define MAX_MODULES 256

typedef ElfW(Ehdr) elf_header;
typedef ElfW(Shdr) elf_section;
typedef ElfW(Sym) elf_symbol;

/* A program or a library. All but @link is zero if its file could not be read. */
struct module {
	const struct link_map *link;
	void *file;
	size_t file_size;
	const char *names;
	size_t names_size;
	const elf_symbol **slots; /* a hash table by address */
	size_t slot_count;
};

static struct module modules[MAX_MODULES];
static size_t module_count;

static notrace const void *part_of(const struct module *module, size_t offset, size_t size)
{
	if (offset > module->file_size || size > module->file_size - offset)
		return NULL;
	return (const char *)module->file + offset;
}

static notrace const elf_symbol **slot_for(const struct module *module, uintptr_t address)
{
	size_t i = hash_address(address) % module->slot_count;

	while (module->slots[i] && module->slots[i]->st_value != address)
		i = (i + 1) % module->slot_count;
	return &module->slots[i];
}

static notrace void index_symbols(struct module *module, const elf_section *table,
				  const elf_section *strings)
{
	const elf_symbol *symbols = part_of(module, table->sh_offset, table->sh_size);
	size_t count = table->sh_size / sizeof(*symbols);
	void *slots;

	module->names = part_of(module, strings->sh_offset, strings->sh_size);
	module->names_size = strings->sh_size;
	if (!symbols || !module->names)
		return;
	slots = mmap(NULL, (2 * count + 1) * sizeof(void *), PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (slots == MAP_FAILED)
		return;
	module->slots = slots;
	module->slot_count = 2 * count + 1;
	/* Local symbols come first, so a global name wins over a local alias. */
	for (const elf_symbol *symbol = symbols; symbol < symbols + count; symbol++)
		if (ELF32_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_value &&
		    symbol->st_name < module->names_size)
			*slot_for(module, symbol->st_value) = symbol;
}

static notrace void read_symbols(struct module *module)
{
	const elf_header *header = part_of(module, 0, sizeof(*header));
	const elf_section *sections, *table = NULL;

	if (!header || memcmp(header->e_ident, ELFMAG, SELFMAG))
		return;
	sections = part_of(module, header->e_shoff, header->e_shnum * sizeof(*sections));
	for (size_t i = 0; sections && i < header->e_shnum; i++)
		if (sections[i].sh_type == SHT_SYMTAB ||
		    (sections[i].sh_type == SHT_DYNSYM && !table))
			table = &sections[i];
	if (table && table->sh_link < header->e_shnum)
		index_symbols(module, table, &sections[table->sh_link]);
}

static notrace void load(struct module *module)
{
	const char *path = module->link->l_name[0] ? module->link->l_name : "/proc/self/exe";
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	void *file = MAP_FAILED;
	struct stat status;

	if (fd < 0)
		return;
	if (!fstat(fd, &status))
		file = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	close(fd);
	if (file == MAP_FAILED)
		return;
	module->file = file;
	module->file_size = (size_t)status.st_size;
	read_symbols(module);
}

notrace void forget_symbols(void)
{
	while (module_count) {
		struct module module = modules[--module_count];

		if (module.slots)
			munmap(module.slots, module.slot_count * sizeof(void *));
		if (module.file)
			munmap(module.file, module.file_size);
	}
}

static notrace const struct module *module_for(const struct link_map *link)
{
	for (size_t i = 0; i < module_count; i++)
		if (modules[i].link == link)
			return &modules[i];
	if (module_count == MAX_MODULES)
		forget_symbols();
	modules[module_count] = (struct module){ .link = link };
	load(&modules[module_count]);
	return &modules[module_count++];
}

static notrace char *append_cut(char *to, const char *text, size_t most)
{
	size_t length = strnlen(text, most);

	to[length] = '\0';
	return mempcpy(to, text, length);
}

notrace void name_function(void *function, char name[MAX_FUNCTION_NAME + 1])
{
	const elf_symbol *symbol = NULL;
	struct dl_find_object found;
	const struct module *module;
	const char *path;
	uintptr_t offset;
	size_t room;

	/* Unlike dladdr(), it takes no lock. */
	if (_dl_find_object(function, &found)) {
		append_number(append_text(name, "0x"), (uintptr_t)function, 16);
		return;
	}
	module = module_for(found.dlfo_link_map);
	offset = (uintptr_t)function - module->link->l_addr;
	if (module->slots)
		symbol = *slot_for(module, offset);
	if (symbol) {
		room = module->names_size - symbol->st_name;
		append_cut(name, module->names + symbol->st_name,
			   room < MAX_FUNCTION_NAME ? room : MAX_FUNCTION_NAME);
		return;
	}
	path = module->link->l_name[0] ? module->link->l_name : program_invocation_name;
	append_number(append_text(append_cut(name, basename(path), NAME_MAX), "+0x"), offset, 16);
}
