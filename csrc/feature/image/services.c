#include "feature/image/services.h"

#include "base/version.h"
#include "config/json_read.h"
#include "feature/image/releases.h"
#include "plan/programs.h"

#include <stdlib.h>

enum { MOST_PAGES = 20 };

static const char *status_meaning(long status) {
  return status == 429 ? ", too many requests" : status == 404 ? ", not found" : status == 403 ? ", forbidden" : "";
}

bool service_download(struct builder *builder, const char *url, const char *accept, const char *name) {
  struct arena *arena = builder->arena;
  const char *curl = program_on_path(builder->plan, "curl");
  if (!curl) {
    return fail(builder->why, "curl, which is needed to ask %s, is not on PATH: install it", url);
  }
  /* curl tries again after a timeout, a 429 or a 5xx, and waits for as long as Retry-After says, within this limit. */
  struct strings argv = {0};
  strings_add(arena, &argv, curl, "--disable", "--silent", "--show-error", "--globoff", "--location", "--max-redirs",
              "5", "--proto", text_after(url, "https:") ? "=https" : "=http,https", "--retry", "3", "--retry-max-time",
              "90", "--connect-timeout", "20", "--speed-limit", "100", "--speed-time", "60", "--max-time", "900",
              "--max-filesize", "268435456", "--user-agent", text_format(arena, "flemma-sandbox/%s", FLEMMA_VERSION),
              "--header", text_format(arena, "Accept: %s", accept), "--write-out", "%{http_code}", "--output",
              builder_path(builder, name), "--url", url);
  int exit_status = builder_run(builder, argv.items, "status", "errors");
  const char *said = exit_status < 0 ? NULL : builder_read(builder, exit_status == 0 ? "status" : "errors");
  if (said && exit_status != 0) {
    return fail(builder->why, "%s cannot be asked: %.*s", url, (int)strcspn(said, "\n"), said);
  }
  long status = said ? strtol(said, NULL, 10) : 0;
  return said && (status == 200 || fail(builder->why, "%s answered HTTP %ld%s", url, status, status_meaning(status)));
}

static const char *ask(struct builder *builder, const char *url, const char *accept) {
  const char *reply = service_download(builder, url, accept, "reply") ? builder_read(builder, "reply") : NULL;
  return reply && (*reply || fail(builder->why, "%s gave an empty reply", url)) ? reply : NULL;
}

static const struct value *ask_object(struct builder *builder, const char *url) {
  const char *text = ask(builder, url, "application/json");
  const struct value *reply = NULL;
  if (text && (!json_read(builder->arena, text, &reply, NULL, builder->why) || !reply || reply->type != VALUE_MAP)) {
    fail(builder->why, "%s gave a reply that is not a JSON object", url);
    return NULL;
  }
  return reply;
}

static const struct value *ask_list(struct builder *builder, const char *url, const char *accept,
                                    const char *const *path) {
  const char *text = ask(builder, url, accept);
  const struct value *list = text ? reply_list(builder->arena, text, path) : NULL;
  if (text && !list) {
    fail(builder->why, "%s gave a reply that is not a JSON object with \"%s\"", url, path[0]);
  }
  return list;
}

static const char *age_wanted(const struct builder *builder) {
  return builder->order.cutoff ? text_format(builder->arena, " from before %.10s", builder->order.cutoff) : "";
}

static const struct value *exact_tag(struct builder *builder, const char *tags) {
  const struct image_settings *order = &builder->order;
  const struct value *tag = ask_object(builder, text_format(builder->arena, "%s/%s", tags, order->base.tag));
  if (!tag) {
    return NULL;
  }
  struct value *only = value_list(builder->arena);
  value_append(builder->arena, only, tag);
  const struct value *base = newest_tag(builder->arena, order, only);
  if (!base) {
    fail(builder->why, "Docker Hub has no digest of %s:%s%s, and keeps only a tag's latest: put * for a version in it",
         order->base.hub_path, order->base.tag, age_wanted(builder));
  }
  return base;
}

/* The latest pushes come first, so the first page with an answer is the last one needed. We count the pages ourselves
 * rather than go wherever "next" points. */
static const struct value *matching_tag(struct builder *builder, const char *tags) {
  const struct image_settings *order = &builder->order;
  const char *fragment = pattern_fragment(builder->arena, order->base.tag);
  for (int page = 1; page <= MOST_PAGES; page++) {
    const char *url =
        text_format(builder->arena, "%s?page=%d&page_size=100&ordering=last_updated&name=%s", tags, page, fragment);
    const struct value *reply = ask_object(builder, url), *results = value_get(reply, "results");
    if (!reply || ((!results || results->type != VALUE_LIST) &&
                   !fail(builder->why, "%s gave a reply with no list of \"results\"", url))) {
      return NULL;
    }
    const struct value *base = newest_tag(builder->arena, order, results);
    if (base) {
      return base;
    }
    if (!value_get_string(reply, "next")) {
      break;
    }
  }
  fail(builder->why, "Docker Hub lists no tag of %s like %s%s", order->base.hub_path, order->base.tag,
       age_wanted(builder));
  return NULL;
}

const struct value *service_base(struct builder *builder) {
  const struct base_name *base = &builder->order.base;
  if (!base->hub_path) {
    fail(builder->why, "only Docker Hub tells an image's age, and %s is elsewhere: add its digest, @sha256:...",
         base->repository);
    return NULL;
  }
  int length = (int)strcspn(base->hub_path, "/");
  const char *tags = text_format(builder->arena, "%s/v2/namespaces/%.*s/repositories%s/tags", builder->order.hub,
                                 length, base->hub_path, base->hub_path + length);
  return strchr(base->tag, '*') ? matching_tag(builder, tags) : exact_tag(builder, tags);
}

const struct value *service_snapshots(struct builder *builder) {
  struct value *snapshots = value_map(builder->arena);
  for (const char *const *archive = WORDS("debian", "debian-security"); *archive; archive++) {
    const char *url = text_format(builder->arena, "%s/mr/timestamp/?archive=%s", builder->order.snapshot, *archive);
    const struct value *stamps = ask_list(builder, url, "application/json", WORDS("result", *archive));
    const char *stamp = stamps ? newest_snapshot(builder->arena, &builder->order, stamps) : NULL;
    if (!stamp) {
      (void)(stamps && fail(builder->why, "%s lists no snapshot%s", url, age_wanted(builder)));
      return NULL;
    }
    value_set_string(builder->arena, snapshots, *archive, stamp);
  }
  return snapshots;
}

const struct value *service_uv(struct builder *builder, const char *architecture) {
  const char *url = text_format(builder->arena, "%s/uv/", builder->order.pypi);
  const struct value *files = ask_list(builder, url, "application/vnd.pypi.simple.v1+json", WORDS("files"));
  if (!files) {
    fail(builder->why, "%.1400s; try again, correct image.pypi, or set image.uv = false", builder->why->message);
    return NULL;
  }
  const struct value *uv = newest_uv(builder->arena, &builder->order, files, architecture);
  if (uv) {
    return uv;
  }
  struct image_settings any_age = builder->order;
  any_age.cutoff = NULL;
  uv = newest_uv(builder->arena, &any_age, files, architecture);
  fail(builder->why, "%s lists no wheel of uv for %s with a checksum%s", url, architecture,
       uv ? age_wanted(builder) : "");
  if (!uv) {
    fail(builder->why, "%.1400s; correct image.pypi, or set image.uv = false", builder->why->message);
  }
  return uv && builder_float(builder, "uv", "its newest release is taken", "name an index with dates in image.pypi")
             ? uv
             : NULL;
}
