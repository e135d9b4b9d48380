#include "request/trust.h"

#include "base/digest.h"
#include "base/json.h"
#include "os/file.h"

enum { TRUST_FORMAT = 1 };

/* A record is a file named after the digest of its own text, so that checking one needs no parser and
 * two editors cannot lose each other's. */
static const char *record_text(struct host *host, const struct strings *difference) {
  struct arena *arena = host->arena;
  struct value *record = value_map(arena);
  value_set_number(arena, record, "version", TRUST_FORMAT);
  value_set_string(arena, record, "file", host->chat_file ? walk_path(host, host->chat_file).node->path : "");
  value_set(arena, record, "difference", value_from_strings(arena, difference->items));
  return text_format(arena, "%s\n", json_write_exact(arena, record));
}

static const char *record_path(struct host *host, const char *name) {
  return host_own(host, BASE_STATE, text_format(host->arena, "trust/%s.json", name));
}

const char *trust_digest(struct host *host, const struct strings *difference) {
  return digest(host->arena, record_text(host, difference), 64);
}

bool trust_is_recorded(struct host *host, const char *name) {
  struct walk record = walk_path(host, record_path(host, name));
  return host->chat_file && !record.error && record.node->kind == NODE_FILE;
}

bool trust_record(struct host *host, const struct strings *difference, struct failure *why) {
  const char *text = record_text(host, difference), *path = record_path(host, trust_digest(host, difference));
  return file_replace(host->arena, path, text, strlen(text)) || fail_errno(why, "cannot write %s", path);
}
