/* The records of the log, each a list of changes. An entry is all the records that have one number. */
#pragma once

#include "feature/history/kept.h"

struct delta {
  const char *path; /* relative to the workspace */
  struct kept old, new;
};

struct deltas {
  struct delta *items; /* in path order */
  size_t count, capacity;
};

struct log_record {
  long number;        /* negative for what was changed from outside */
  uint64_t time;      /* in seconds */
  const char *cause;  /* JSON; see doc/history.md */
  bool finished;      /* its call ended in good order */
  bool shared;        /* another call was running, whose changes may be among these */
  uint64_t weight;    /* about how many bytes would go with it */
  uint64_t pack_size; /* it is good only if the pack has that many bytes */
  uint64_t end;       /* its own, in the bytes that it was read from */
  struct cursor body; /* the changes */
};

struct log_records {
  struct log_record *items;
  size_t count, capacity;
};

void delta_write(struct buffer *body, const struct delta *delta);
void record_write(struct buffer *out, const struct log_record *record);
/* Up to the first that is not whole. They point into the bytes. */
struct log_records records_read(struct arena *arena, const void *bytes, size_t length, uint64_t pack_size);
/* Takes the next change from a copy of a record's body. */
bool delta_read(struct cursor *body, struct delta *delta);
/* As people see and type it: 12, or o3 for one from outside. */
const char *entry_id(struct arena *arena, long number);
/* 0 if it is neither. */
long entry_number(const char *id);
