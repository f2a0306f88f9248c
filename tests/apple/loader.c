// Runs a Mach-O executable on Linux: `loader PROGRAM [ARGUMENT...]`.
//
// The program must be linked with `-fixup_chains -undefined dynamic_lookup`. What it imports is found in this host's
// libraries, except for what `adapters.c` replaces.

#define _GNU_SOURCE
#include "loader.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { SYMBOL_TABLE = 0x2, SEGMENT = 0x19, MAIN = 0x80000028, CHAINED_FIXUPS = 0x80000034 };

struct command { uint32_t kind, size, fields[4]; };
struct section { char name[16], segment[16]; uint64_t address, size; uint32_t rest[8]; };
struct segment {
  uint32_t kind, size;
  char name[16];
  uint64_t address, memory_size, offset, file_size;
  uint32_t most_protection, protection, section_count, flags;
  struct section sections[];
};
struct symbol { uint32_t name; uint8_t type, section; uint16_t description; uint64_t value; };
struct fixups { uint32_t version, starts, imports, names, import_count, import_format; };
struct starts { uint32_t size; uint16_t page_size, format; uint64_t offset; uint32_t unused; uint16_t page_count, pages[]; };

uint8_t *image;
uint64_t image_size;
static uint8_t *file;
static uint64_t slide;

void fail(const char *problem, const char *subject) {
  fprintf(stderr, "loader: %s%s\n", problem, subject);
  _Exit(120);
}

// The first command of this kind after `previous`.
static void *next_command(uint32_t kind, void *previous) {
  uint8_t *end = file + 32 + ((uint32_t *)file)[5];
  for (uint8_t *at = file + 32; at < end; at += ((struct command *)at)->size)
    if (((struct command *)at)->kind == kind && (void *)at > previous) return at;
  return NULL;
}

#define EACH_SEGMENT(each) \
  for (struct segment *each = NULL; (each = next_command(SEGMENT, each));) \
    if (each->protection != 0)

struct span find_section(const char *name) {
  EACH_SEGMENT(segment)
    for (struct section *section = segment->sections; section < segment->sections + segment->section_count; section++)
      if (strncmp(section->name, name, 16) == 0) return (struct span){(uint8_t *)section->address + slide, section->size};
  return (struct span){NULL, 0};
}

static void map_segments(void) {
  uint64_t base = UINT64_MAX;
  EACH_SEGMENT(segment) {
    if (base == UINT64_MAX) base = segment->address;
    image_size = segment->address + segment->memory_size - base;
  }
  uint8_t *room = mmap(NULL, image_size + 0x10000, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (room == MAP_FAILED) fail("cannot map the program", "");
  image = room + (-(uintptr_t)room & 0xffff);
  slide = (uint64_t)image - base;
  EACH_SEGMENT(segment) memcpy((void *)(segment->address + slide), file + segment->offset, segment->file_size);
}

// Weak definitions are imported too, in case a library has them.
static void *find_own(const char *name) {
  struct command *table = next_command(SYMBOL_TABLE, NULL);
  struct symbol *symbols = (void *)(file + table->fields[0]);
  for (struct symbol *symbol = symbols; symbol < symbols + table->fields[1]; symbol++)
    if (symbol->type == 0xf && strcmp((char *)file + table->fields[2] + symbol->name, name) == 0)
      return (void *)(symbol->value + slide);
  return NULL;
}

static uint64_t import(struct fixups *fixups, uint32_t index) {
  uint32_t format = fixups->import_format;
  uint32_t *entry = (uint32_t *)((uint8_t *)fixups + fixups->imports) + (index << (format - 1));
  const char *name = (char *)fixups + fixups->names + (format == 3 ? entry[1] : entry[0] >> 9);
  int is_weak = entry[0] >> (format == 3 ? 16 : 8) & 1;
  void *found = find_own(name) ?: find_adapter(name + 1) ?: dlsym(RTLD_DEFAULT, name + 1);
  if (!found && !is_weak) fail("nothing defines ", name);
  return (uint64_t)found + (format == 3 ? ((int64_t *)entry)[1] : format == 2 ? (int32_t)entry[1] : 0);
}

// Each pointer says what it is to be, and how far away the next one in its page is.
static void fix_chain(struct fixups *fixups, uint8_t *at, uint64_t base) {
  for (uint64_t word, step = 1; step != 0; at += 4 * step) {
    memcpy(&word, at, 8);
    step = word >> 51 & 0xfff;
    word = word >> 63 ? import(fixups, word & 0xffffff) + (word >> 24 & 0xff)
                      : (base + (word & 0xfffffffff)) | (word >> 36) << 56;
    memcpy(at, &word, 8);
  }
}

static void fix_pointers(void) {
  enum { HOLDS_ADDRESSES = 2, NO_CHAIN = 0xffff };
  struct command *command = next_command(CHAINED_FIXUPS, NULL);
  if (!command) fail("the program has no chained fixups", "");
  struct fixups *fixups = (void *)(file + command->fields[0]);
  uint32_t *segments = (void *)((uint8_t *)fixups + fixups->starts);
  for (uint32_t index = 1; index <= segments[0]; index++) {
    struct starts *starts = (void *)((uint8_t *)segments + segments[index]);
    for (uint64_t page = 0; segments[index] != 0 && page < starts->page_count; page++)
      if (starts->pages[page] != NO_CHAIN)
        fix_chain(fixups, image + starts->offset + page * starts->page_size + starts->pages[page],
                  starts->format == HOLDS_ADDRESSES ? slide : (uint64_t)image);
  }
}

static void run_terminators(void) {
  struct span list = find_section("__mod_term_func");
  for (uint64_t index = list.size / 8; index-- > 0;) ((void (**)(void))list.start)[index]();
}

int main(int count, char **arguments) {
  FILE *input = count > 1 ? fopen(arguments[1], "rb") : NULL;
  if (!input || fseek(input, 0, SEEK_END) != 0) fail("cannot read the program", "");
  file = mmap(NULL, ftell(input), PROT_READ, MAP_PRIVATE, fileno(input), 0);
  if (file == MAP_FAILED || *(uint32_t *)file != 0xfeedfacf) fail("not a Mach-O file: ", arguments[1]);
  const char *libraries[] = {"libm.so.6", "libgcc_s.so.1", "libstdc++.so.6", "libatomic.so.1"};
  for (size_t index = 0; index < sizeof libraries / sizeof *libraries; index++)
    if (!dlopen(libraries[index], RTLD_LAZY | RTLD_GLOBAL)) fail("", dlerror());

  map_segments();
  fix_pointers();
  // Mach-O's bits for reading, writing and executing are Linux's.
  EACH_SEGMENT(segment) mprotect((void *)(segment->address + slide), segment->memory_size, segment->protection);
  __builtin___clear_cache((char *)image, (char *)image + image_size);
  start_thread_locals();
  atexit(run_terminators);
  struct span initializers = find_section("__init_offsets");
  for (uint64_t index = 0; index < initializers.size / 4; index++)
    ((void (*)(void))(image + ((uint32_t *)initializers.start)[index]))();
  struct command *entry = next_command(MAIN, NULL);
  return ((int (*)(int, char **))(image + entry->fields[0]))(count - 1, arguments + 1);
}
