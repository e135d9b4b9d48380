#include "feature/history/log.h"

#include "feature/history/catalog.h"

#include <stdlib.h>

enum { FLAG_OUTSIDE = 1, FLAG_FINISHED = 2, FLAG_SHARED = 4 };

void delta_write(struct buffer *body, const struct delta *delta) {
  string_write(body, delta->path);
  kept_write(body, &delta->old);
  kept_write(body, &delta->new);
}

/* Within the workspace, and within what a walk has room for. */
static bool stays_within(const char *path) {
  for (size_t length, depth = 0;; path += length + 1, depth++) {
    length = strcspn(path, "/");
    if ((length <= 2 && strspn(path, ".") >= length) || depth > DEEPEST_PATH) {
      return false;
    }
    if (!path[length]) {
      return true;
    }
  }
}

bool delta_read(struct cursor *body, struct delta *delta) {
  if (body->at == body->end) {
    return false;
  }
  delta->path = string_read(body);
  delta->old = kept_read(body);
  delta->new = kept_read(body);
  body->bad |= strlen(delta->path) > LONGEST_PATH || !stays_within(delta->path);
  return !body->bad;
}

void record_write(struct buffer *out, const struct log_record *record) {
  size_t length = (size_t)(record->body.end - record->body.at);
  number_write(out, (uint64_t)labs(record->number));
  number_write(out, (record->number < 0 ? FLAG_OUTSIDE : 0) | (record->finished ? FLAG_FINISHED : 0) |
                        (record->shared ? FLAG_SHARED : 0));
  number_write(out, record->time);
  number_write(out, record->weight);
  number_write(out, record->pack_size);
  string_write(out, record->cause);
  number_write(out, length);
  buffer_append(out, record->body.at, length);
}

struct log_records records_read(struct arena *arena, const void *bytes, size_t length, uint64_t pack_size) {
  struct log_records records = {0};
  for (struct cursor in = cursor_over(bytes, length); in.at < in.end;) {
    long number = (long)(number_read(&in) & INT32_MAX);
    uint64_t flags = number_read(&in);
    struct log_record record = {.number = flags & FLAG_OUTSIDE ? -number : number,
                                .finished = flags & FLAG_FINISHED,
                                .shared = flags & FLAG_SHARED};
    record.time = number_read(&in);
    record.weight = number_read(&in);
    record.pack_size = number_read(&in);
    record.cause = string_read(&in);
    uint64_t size = number_read(&in);
    if (in.bad || number == 0 || size > (uint64_t)(in.end - in.at) || record.pack_size > pack_size) {
      break;
    }
    record.body = cursor_over(in.at, size);
    in.at += size;
    record.end = (uint64_t)(in.at - (const unsigned char *)bytes);
    list_push(arena, &records, record);
  }
  return records;
}

const char *entry_id(struct arena *arena, long number) {
  return text_format(arena, "%s%ld", number < 0 ? "o" : "", labs(number));
}

long entry_number(const char *id) {
  const char *digits = id + (*id == 'o');
  size_t length = strspn(digits, "0123456789");
  return length == 0 || length > 9 || digits[length] ? 0 : strtol(digits, NULL, 10) * (*id == 'o' ? -1 : 1);
}
