// Lets the host's unwinder pass through the program's frames, by what the linker wrote in `__unwind_info`.
//
// libgcc asks `_Unwind_Find_FDE` about each frame. This one answers for the program, with an entry of its `__eh_frame`
// or with one that it makes from the compact word.

#define _GNU_SOURCE
#include "loader.h"

#include <dlfcn.h>
#include <string.h>

struct header { uint32_t version, common, common_count, personalities, personality_count, index, index_count; };
struct index { uint32_t function, page, tables; };
struct page { uint32_t kind; uint16_t entries, entry_count, words, word_count; };
struct found { uint32_t function, word, table, personality; };

static struct found look_up(uint32_t offset) {
  enum { REGULAR_PAGE = 2 };
  uint8_t *info = find_section("__unwind_info").start;
  struct header *header = (void *)info;
  struct index *index = (void *)(info + header->index);
  while (index[1].function <= offset) index++;
  struct page *page = (void *)(info + index->page);
  uint32_t *entries = (void *)((uint8_t *)page + page->entries), *words = (void *)((uint8_t *)page + page->words);
  struct found found = {0};
  for (int at = 0; at < page->entry_count; at++) {
    uint32_t function = page->kind == REGULAR_PAGE ? entries[2 * at] : index->function + (entries[at] & 0xffffff);
    uint32_t number = entries[at] >> 24;
    if (function > offset) break;
    found.function = function;
    found.word = page->kind == REGULAR_PAGE      ? entries[2 * at + 1]
                 : number < header->common_count ? ((uint32_t *)(info + header->common))[number]
                                                 : words[number - header->common_count];
  }
  for (uint32_t *pair = (void *)(info + index->tables); pair < (uint32_t *)(info + index[1].tables); pair += 2)
    if (pair[0] == found.function && found.word >> 30 & 1) found.table = pair[1];
  if (found.word >> 28 & 3) found.personality = ((uint32_t *)(info + header->personalities))[(found.word >> 28 & 3) - 1];
  return found;
}

static __thread _Alignas(8) uint8_t entries[256];
static __thread uint8_t *out;

static void put(uint64_t number, int size) { out = mempcpy(out, &number, size); }

static void put_leb(uint32_t number) {
  for (; number >= 0x80; number >>= 7) *out++ = number | 0x80;
  *out++ = number;
}

static void frame_is(int base, uint32_t offset) { put(0x0c, 1), put_leb(base), put_leb(offset); }
// A register is this many words below the call frame address.
static void saved(int column, int depth) { put(0x05, 1), put_leb(column), put_leb(depth); }

#ifdef __x86_64__
enum { RETURN_ADDRESS = 16, SEE_DWARF = 4 };

static void describe(uint32_t word, uint8_t *function) {
  enum { RBP = 6, RSP = 7 };
  int columns[] = {3, 12, 13, 14, 15, RBP}, mode = word >> 24 & 15, byte = word >> 16 & 0xff;
  saved(RETURN_ADDRESS, 1);
  if (mode == 1) {
    frame_is(RBP, 16), saved(RBP, 2);
    for (int slot = 0; slot < 5; slot++)
      if (word >> 3 * slot & 7) saved(columns[(word >> 3 * slot & 7) - 1], 2 + byte - slot);
    return;
  }
  if (mode != 2 && mode != 3) fail("a frame has no description", "");
  frame_is(RSP, mode == 2 ? 8 * byte : *(uint32_t *)(function + byte) + 8 * (word >> 13 & 7));
  int count = word >> 10 & 7, ranks[6];
  for (int slot = count - 1, rest = word & 0x3ff; slot >= 0; rest /= 6 - slot--) ranks[slot] = rest % (6 - slot);
  for (int slot = 0; slot < count; slot++) {
    saved(columns[ranks[slot]], 1 + count - slot);
    memmove(columns + ranks[slot], columns + ranks[slot] + 1, (5 - ranks[slot]) * sizeof *columns);
  }
}
#else
enum { RETURN_ADDRESS = 30, SEE_DWARF = 3 };

static void describe(uint32_t word, uint8_t *function) {
  enum { FRAME_POINTER = 29, X19 = 19, D8 = 72 };
  if ((word >> 24 & 15) != 4) fail("a function that calls has no frame record", "");
  frame_is(FRAME_POINTER, 16), saved(RETURN_ADDRESS, 1), saved(FRAME_POINTER, 2);
  for (int bit = 0, depth = 2; bit < 12; bit++) {
    int first = bit < 8 ? X19 + 2 * bit : D8 + 2 * (bit - 8);
    if (word >> bit & 1) saved(first, ++depth), saved(first + 1, ++depth);
  }
}
#endif

static void end_entry(uint8_t *start) {
  while ((out - start) % 8 != 0) *out++ = 0;
  *(uint32_t *)start = out - start - 4;
}

const void *_Unwind_Find_FDE(uint8_t *address, void *bases[3]) {
  if (address < image || address >= image + image_size)
    return ((const void *(*)(void *, void *))dlsym(RTLD_NEXT, "_Unwind_Find_FDE"))(address, bases);
  struct found found = look_up(address - image);
  bases[0] = bases[1] = NULL, bases[2] = image + found.function;
  if ((found.word >> 24 & 15) == SEE_DWARF) return find_section("__eh_frame").start + (found.word & 0xffffff);

  // Version one, factors of one and minus eight, and pointers that are plain addresses.
  out = entries;
  put(0, 8), put(1, 1), out = mempcpy(out, "zPLR", 5), put(1, 1), put(0x78, 1), put(RETURN_ADDRESS, 1);
  put(11, 1), put(0, 1), put(found.personality ? *(uint64_t *)(image + found.personality) : 0, 8), put(0, 2);
  end_entry(entries);
  uint8_t *entry = out;
  put(0, 4), put(entry + 4 - entries, 4), put((uint64_t)bases[2], 8), put(image_size - found.function, 8);
  put(8, 1), put(found.table ? (uint64_t)image + found.table : 0, 8);
  describe(found.word, bases[2]);
  end_entry(entry);
  return entry;
}
