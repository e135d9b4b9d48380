/* The history's store: its three readers, and contents on their way through the pack. The first byte chooses. */
#include "fuzz.h"

#include "base/path.h"
#include "feature/history/store.h"

#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

enum { LARGEST_CONTENT = 200000, MOST_VERSIONS = 300 };

static struct pack pack_with(struct arena *arena, const void *bytes, size_t size) {
  struct pack pack = {arena, memfd_create("pack", MFD_CLOEXEC), .pending.arena = arena};
  buffer_append(&pack.pending, bytes, size);
  require(pack.fd >= 0 && pack_flush(&pack));
  return pack;
}

static bool same_bytes(const struct buffer *a, const struct buffer *b) {
  return a->length == b->length && memcmp(buffer_text(a), buffer_text(b), a->length) == 0;
}

static void require_inside(struct arena *arena, const char *path) {
  const char *whole = path_join(arena, "/project", path);
  require(strlen(path) <= LONGEST_PATH && *path && *path != '/' && text_equal(whole, path_simplify(arena, whole)));
}

static void check_node(void *arena, struct catalog_node *node) {
  cleanup_arena struct arena scratch = arena_scratch(arena);
  require_inside(&scratch, catalog_path(&scratch, node));
}

/* No path leads out of the project, and what is saved is read again unchanged. */
static void check_saved(struct arena *arena, const struct catalog *catalog) {
  struct buffer first = {.arena = arena}, second = first;
  struct catalog again = catalog_new(arena);
  catalog_each(catalog->root, check_node, arena);
  catalog_write(catalog, &first);
  struct cursor in = cursor_over(first.bytes, first.length);
  require(catalog_read(&again, &in));
  catalog_write(&again, &second);
  require(same_bytes(&first, &second));
  catalog_free(&again);
}

static void check_log(struct arena *arena, struct cursor in) {
  struct log_records records = records_read(arena, in.at, (size_t)(in.end - in.at), UINT64_MAX);
  struct catalog catalog = catalog_new(arena);
  list_each(record, &records) {
    for (struct delta delta; delta_read(&record->body, &delta);) {
      require_inside(arena, delta.path);
      catalog_put(&catalog, delta.path, delta.new);
    }
  }
  check_saved(arena, &catalog);
  catalog_free(&catalog);
}

static void check_catalog(struct arena *arena, struct cursor in) {
  struct catalog catalog = catalog_new(arena);
  if (catalog_read(&catalog, &in)) {
    check_saved(arena, &catalog);
  }
  catalog_free(&catalog);
}

static void check_pack(struct arena *arena, struct cursor in) {
  struct kept kept = {.size = number_read(&in) % LARGEST_CONTENT};
  kept.content = number_read(&in);
  struct pack pack = pack_with(arena, in.at, (size_t)(in.end - in.at));
  struct buffer contents = {.arena = arena};
  require(!pack_read(&pack, &kept, &contents) || contents.length == kept.size);
  require(close(pack.fd) == 0);
}

static ssize_t give(void *context, void *bytes, size_t size) {
  struct cursor *in = context;
  size = MIN(size, (size_t)(in->end - in->at));
  memcpy(bytes, in->at, size);
  in->at += size;
  return (ssize_t)size;
}

/* Replaces a range with some copies of a text. */
static struct buffer edited(struct arena *arena, const struct buffer *old, struct cursor *in) {
  struct buffer new = {.arena = arena};
  size_t from = number_read(in) % (old->length + 1), to = from + number_read(in) % (old->length - from + 1);
  uint64_t copies = number_read(in);
  const char *text = string_read(in);
  buffer_append(&new, buffer_text(old), from);
  for (; copies > 0 && *text && new.length + old->length - to < LARGEST_CONTENT; copies--) {
    buffer_add(&new, text);
  }
  buffer_append(&new, buffer_text(old) + to, old->length - to);
  return new;
}

/* Each version is added against the one before, as a file that may have shrunk since its size was taken. It reads back
 * the same, also once it has been carried to another pack. */
static void check_round_trip(struct arena *arena, struct cursor in) {
  struct pack pack = pack_with(arena, "-", 1), other = pack_with(arena, "--", 2);
  struct buffer old = {.arena = arena};
  struct kept base = {0}, carried = {0};
  for (int count = 0; count < MOST_VERSIONS && !in.bad; count++) {
    cleanup_arena struct arena scratch = arena_scratch(arena);
    struct buffer new = edited(&scratch, &old, &in), first = {.arena = &scratch}, second = first;
    struct cursor source = cursor_over(buffer_text(&new), new.length);
    struct kept kept = {.size = new.length + number_read(&in) % 4};
    uint64_t builds_on = 0;
    require(pack_add(&pack, (struct source){give, &source}, &base, &kept) && pack_flush(&pack));
    require(pack_read(&pack, &kept, &first) && same_bytes(&first, &new));
    require(pack_equal(&pack, &base, &kept) == same_bytes(&old, &new));
    require(!kept.content || (pack_base(&pack, kept.content, &builds_on) &&
                              (kept.content == base.content ||
                               pack_carry(&pack, &kept, &other, builds_on ? carried.content : 0, &carried.content))));
    carried = (struct kept){kept.size, .content = kept.content ? carried.content : 0};
    require(pack_flush(&other) && pack_read(&other, &carried, &second) && same_bytes(&second, &new));
    old.length = 0;
    buffer_append(&old, buffer_text(&new), new.length);
    base = kept;
  }
  require(close(pack.fd) == 0 && close(other.fd) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  static void (*const checks[])(struct arena *, struct cursor) = {check_log, check_catalog, check_pack,
                                                                  check_round_trip};
  if (size == 0) {
    return -1;
  }
  struct arena arena = fuzz_arena(size + 1024);
  checks[bytes[0] % COUNT_OF(checks)](&arena, cursor_over(bytes + 1, size - 1));
  arena_release(&arena);
  return 0;
}
