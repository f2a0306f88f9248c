/* Compresses and restores generated data at every level and strategy. Usage: zlib SIZE */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "zlib.h"

#define REQUIRE(condition) ((condition) ? (void)0 : (printf("line %d: %s\n", __LINE__, #condition), exit(1)))

enum { RAW = -15, WRAPPED = 15, GZIP = 31 };

static unsigned char *plain, *packed, *restored;
static size_t length, room;

static unsigned next_random(void) {
  static unsigned state = 2463534242u;
  state ^= state << 13;
  state ^= state >> 17;
  return state ^= state << 5;
}

/* Words, runs, slowly changing samples and noise, so that each kind of block and match occurs. */
static void generate(void) {
  static const char *const words[] = {"register ", "frame ", "the ", "of ",    "variable ", "location\n",
                                      "value ",    "slot ",  "a ",   "debug ", "range, ",   "spill. "};
  for (size_t at = 0; at < length;) {
    unsigned kind = next_random() % 16, sample = next_random();
    size_t end = at + 20 + next_random() % 500;
    while (at < end && at < length) {
      if (kind < 12)
        for (const char *letter = words[next_random() % 12]; *letter && at < length;) plain[at++] = *letter++;
      else if (kind == 12)
        plain[at++] = sample;
      else if (kind < 15)
        plain[at++] = sample += next_random() % 3;
      else
        plain[at++] = next_random() >> 9;
    }
  }
}

static size_t smaller(size_t left, size_t right) { return left < right ? left : right; }

/* Moves at most `chunk` bytes a call in each direction. */
static void round_trip(int level, int strategy, int format, size_t chunk, int flush) {
  z_stream out = {.next_in = plain, .next_out = packed};
  REQUIRE(deflateInit2(&out, level, Z_DEFLATED, format, 1 + (level + 7) % 9, strategy) == Z_OK);
  int status;
  do {
    out.avail_in = smaller(chunk, length - out.total_in);
    out.avail_out = smaller(2 * chunk, room - out.total_out);
    status = deflate(&out, out.total_in + out.avail_in == length ? Z_FINISH : flush);
  } while (status == Z_OK);
  REQUIRE(status == Z_STREAM_END && deflateEnd(&out) == Z_OK);

  z_stream in = {.next_in = packed, .next_out = memset(restored, 0, length)};
  REQUIRE(inflateInit2(&in, format) == Z_OK);
  do {
    in.avail_in = smaller(chunk, out.total_out - in.total_in);
    in.avail_out = smaller(chunk, room - in.total_out);
    status = inflate(&in, Z_NO_FLUSH);
  } while (status == Z_OK);
  REQUIRE(status == Z_STREAM_END && inflateEnd(&in) == Z_OK);
  REQUIRE(in.total_out == length && !memcmp(plain, restored, length));
  printf("level %d strategy %d format %d chunk %zu: %lu bytes, crc %08lx\n", level, strategy, format, chunk,
         out.total_out, crc32(0, packed, out.total_out));
}

static unsigned no_more_input(void *context, unsigned char **data) { return 0; }

static int add_to_checksum(void *context, unsigned char *data, unsigned size) {
  *(uLong *)context = adler32(*(uLong *)context, data, size);
  return 0;
}

static void callbacks(void) {
  static unsigned char window[1 << 15];
  round_trip(6, Z_DEFAULT_STRATEGY, RAW, length, Z_NO_FLUSH);
  z_stream in = {.next_in = packed, .avail_in = room};
  uLong sum = 1;
  REQUIRE(inflateBackInit(&in, 15, window) == Z_OK);
  REQUIRE(inflateBack(&in, no_more_input, NULL, add_to_checksum, &sum) == Z_STREAM_END);
  REQUIRE(inflateBackEnd(&in) == Z_OK && sum == adler32(1, plain, length));
}

static void dictionary_and_changed_level(void) {
  z_stream out = {.next_in = plain, .avail_in = length / 2, .next_out = packed, .avail_out = room};
  REQUIRE(deflateInit(&out, 1) == Z_OK && deflateSetDictionary(&out, plain + 100, 3000) == Z_OK);
  REQUIRE(deflate(&out, Z_BLOCK) == Z_OK && deflateParams(&out, 8, Z_FILTERED) == Z_OK);
  out.avail_in = length - length / 2;
  REQUIRE(deflate(&out, Z_FINISH) == Z_STREAM_END && deflateEnd(&out) == Z_OK);
  z_stream in = {.next_in = packed, .avail_in = out.total_out, .next_out = restored, .avail_out = room};
  REQUIRE(inflateInit(&in) == Z_OK && inflate(&in, Z_NO_FLUSH) == Z_NEED_DICT);
  REQUIRE(inflateSetDictionary(&in, plain + 100, 3000) == Z_OK && inflate(&in, Z_FINISH) == Z_STREAM_END);
  REQUIRE(inflateEnd(&in) == Z_OK && !memcmp(plain, restored, length));
  printf("dictionary: %lu bytes\n", out.total_out);
}

static void damaged_streams(void) {
  uLongf size = room;
  REQUIRE(compress2(packed, &size, plain, 8000, 9) == Z_OK);
  for (int at = 0; at < 60; at += 3) {
    z_stream in = {.next_in = packed, .avail_in = size, .next_out = restored, .avail_out = room};
    packed[at] ^= 0x55;
    REQUIRE(inflateInit(&in) == Z_OK);
    int status = inflate(&in, Z_FINISH);
    printf("damage at %d: %d %s\n", at, status, in.msg ? in.msg : "");
    inflateEnd(&in);
    packed[at] ^= 0x55;
  }
  uLongf restored_size = room;
  REQUIRE(uncompress(restored, &restored_size, packed, size) == Z_OK && restored_size == 8000);
}

static void gzip_file(void) {
  FILE *backing = tmpfile();
  REQUIRE(backing);
  gzFile file = gzdopen(dup(fileno(backing)), "wb5");
  REQUIRE(gzprintf(file, "%s %d %.3f\n", "header", -42, 2.5) > 0);
  REQUIRE(gzwrite(file, plain, length) == (int)length && gzclose(file) == Z_OK);
  lseek(fileno(backing), 0, SEEK_SET);
  char line[40];
  file = gzdopen(dup(fileno(backing)), "rb");
  REQUIRE(gzgets(file, line, sizeof line) && gzseek(file, 1000, SEEK_CUR) > 0);
  REQUIRE(gzread(file, restored, length) == (int)length - 1000 && !memcmp(restored, plain + 1000, length - 1000));
  REQUIRE(gzclose(file) == Z_OK);
  printf("gzip file: %s", line);
}

static void checksums(void) {
  for (size_t split = 1; split < length; split = split * 5 + 2) {
    size_t rest = length - split;
    uLong crc = crc32_combine(crc32(0, plain, split), crc32(0, plain + split, rest), rest);
    uLong adler = adler32_combine(adler32(1, plain, split), adler32(1, plain + split, rest), rest);
    printf("split at %zu: crc %08lx adler %08lx\n", split, crc, adler);
  }
}

int main(int count, char **arguments) {
  REQUIRE(count == 2 && atoi(arguments[1]) > 0);
  length = 70000 + 20000 * (size_t)atoi(arguments[1]); /* more than two windows, so that the window slides */
  room = 2 * length;
  plain = malloc(length), packed = calloc(room, 1), restored = malloc(room);
  generate();
  for (int level = 0; level <= 9; level++) round_trip(level, Z_DEFAULT_STRATEGY, WRAPPED, length, Z_NO_FLUSH);
  for (int strategy = Z_FILTERED; strategy <= Z_FIXED; strategy++) {
    round_trip(2, strategy, GZIP, 4096, Z_NO_FLUSH);
    round_trip(7, strategy, RAW, length, Z_NO_FLUSH);
  }
  round_trip(0, Z_DEFAULT_STRATEGY, GZIP, 777, Z_NO_FLUSH);
  round_trip(6, Z_DEFAULT_STRATEGY, GZIP, 13, Z_NO_FLUSH);
  round_trip(4, Z_DEFAULT_STRATEGY, WRAPPED, 1500, Z_SYNC_FLUSH);
  round_trip(5, Z_DEFAULT_STRATEGY, WRAPPED, 9000, Z_FULL_FLUSH);
  callbacks();
  dictionary_and_changed_level();
  damaged_streams();
  gzip_file();
  checksums();
  return 0;
}
