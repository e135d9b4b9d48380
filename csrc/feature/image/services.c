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

bool service_download(struct workshop *shop, const char *url, const char *accept, const char *name) {
  struct arena *arena = shop->arena;
  const char *curl = program_on_path(shop->plan, "curl");
  if (!curl) {
    return fail(shop->why, "curl, which is needed to ask %s, is not on PATH: install it", url);
  }
  /* curl tries again after a timeout, a 429 or a 5xx, and waits for as long as Retry-After says, within this limit. */
  struct strings argv = {0};
  strings_add(arena, &argv, curl, "--disable", "--silent", "--show-error", "--globoff", "--location", "--max-redirs",
              "5", "--proto", text_after(url, "https:") ? "=https" : "=http,https", "--retry", "3", "--retry-max-time",
              "90", "--connect-timeout", "20", "--speed-limit", "100", "--speed-time", "60", "--max-time", "900",
              "--max-filesize", "268435456", "--user-agent", text_format(arena, "flemma-sandbox/%s", FLEMMA_VERSION),
              "--header", text_format(arena, "Accept: %s", accept), "--write-out", "%{http_code}", "--output",
              workshop_path(shop, name), "--url", url);
  int exit_status = workshop_run(shop, argv.items, "status", "errors");
  const char *said = exit_status < 0 ? NULL : workshop_read(shop, exit_status == 0 ? "status" : "errors");
  if (said && exit_status != 0) {
    return fail(shop->why, "%s cannot be asked: %.*s", url, (int)strcspn(said, "\n"), said);
  }
  long status = said ? strtol(said, NULL, 10) : 0;
  return said && (status == 200 || fail(shop->why, "%s answered HTTP %ld%s", url, status, status_meaning(status)));
}

static const char *ask(struct workshop *shop, const char *url, const char *accept) {
  const char *reply = service_download(shop, url, accept, "reply") ? workshop_read(shop, "reply") : NULL;
  return reply && (*reply || fail(shop->why, "%s gave an empty reply", url)) ? reply : NULL;
}

static const struct value *ask_object(struct workshop *shop, const char *url) {
  const char *text = ask(shop, url, "application/json");
  const struct value *reply = NULL;
  if (text && (!json_read(shop->arena, text, &reply, NULL, shop->why) || !reply || reply->type != VALUE_MAP)) {
    fail(shop->why, "%s gave a reply that is not a JSON object", url);
    return NULL;
  }
  return reply;
}

static const struct value *ask_list(struct workshop *shop, const char *url, const char *accept,
                                    const char *const *path) {
  const char *text = ask(shop, url, accept);
  const struct value *list = text ? reply_list(shop->arena, text, path) : NULL;
  if (text && !list) {
    fail(shop->why, "%s gave a reply that is not a JSON object with \"%s\"", url, path[0]);
  }
  return list;
}

static const char *age_wanted(const struct workshop *shop) {
  return shop->order.cutoff ? text_format(shop->arena, " from before %.10s", shop->order.cutoff) : "";
}

static const struct value *exact_tag(struct workshop *shop, const char *tags) {
  const struct order *order = &shop->order;
  const struct value *tag = ask_object(shop, text_format(shop->arena, "%s/%s", tags, order->base.tag));
  if (!tag) {
    return NULL;
  }
  struct value *only = value_list(shop->arena);
  value_append(shop->arena, only, tag);
  const struct value *base = newest_tag(shop->arena, order, only);
  if (!base) {
    fail(shop->why, "Docker Hub has no digest of %s:%s%s, and keeps only a tag's latest: put * for a version in it",
         order->base.hub_path, order->base.tag, age_wanted(shop));
  }
  return base;
}

/* The latest pushes come first, so the first page with an answer is the last one needed. We count the pages ourselves
 * rather than go wherever "next" points. */
static const struct value *matching_tag(struct workshop *shop, const char *tags) {
  const struct order *order = &shop->order;
  const char *fragment = pattern_fragment(shop->arena, order->base.tag);
  for (int page = 1; page <= MOST_PAGES; page++) {
    const char *url =
        text_format(shop->arena, "%s?page=%d&page_size=100&ordering=last_updated&name=%s", tags, page, fragment);
    const struct value *reply = ask_object(shop, url), *results = value_get(reply, "results");
    if (!reply || ((!results || results->type != VALUE_LIST) &&
                   !fail(shop->why, "%s gave a reply with no list of \"results\"", url))) {
      return NULL;
    }
    const struct value *base = newest_tag(shop->arena, order, results);
    if (base) {
      return base;
    }
    if (!value_get_string(reply, "next")) {
      break;
    }
  }
  fail(shop->why, "Docker Hub lists no tag of %s like %s%s", order->base.hub_path, order->base.tag, age_wanted(shop));
  return NULL;
}

const struct value *service_base(struct workshop *shop) {
  const struct base_name *base = &shop->order.base;
  if (!base->hub_path) {
    fail(shop->why, "only Docker Hub tells an image's age, and %s is elsewhere: add its digest, @sha256:...",
         base->repository);
    return NULL;
  }
  int length = (int)strcspn(base->hub_path, "/");
  const char *tags = text_format(shop->arena, "%s/v2/namespaces/%.*s/repositories%s/tags", shop->order.hub, length,
                                 base->hub_path, base->hub_path + length);
  return strchr(base->tag, '*') ? matching_tag(shop, tags) : exact_tag(shop, tags);
}

const struct value *service_snapshots(struct workshop *shop) {
  struct value *snapshots = value_map(shop->arena);
  for (const char *const *archive = WORDS("debian", "debian-security"); *archive; archive++) {
    const char *url = text_format(shop->arena, "%s/mr/timestamp/?archive=%s", shop->order.snapshot, *archive);
    const struct value *stamps = ask_list(shop, url, "application/json", WORDS("result", *archive));
    const char *stamp = stamps ? newest_snapshot(shop->arena, &shop->order, stamps) : NULL;
    if (!stamp) {
      (void)(stamps && fail(shop->why, "%s lists no snapshot%s", url, age_wanted(shop)));
      return NULL;
    }
    value_set_string(shop->arena, snapshots, *archive, stamp);
  }
  return snapshots;
}

const struct value *service_uv(struct workshop *shop, const char *architecture) {
  const char *url = text_format(shop->arena, "%s/uv/", shop->order.pypi);
  const struct value *files = ask_list(shop, url, "application/vnd.pypi.simple.v1+json", WORDS("files"));
  if (!files) {
    fail(shop->why, "%.1400s; try again, correct image.pypi, or set image.uv = false", shop->why->message);
    return NULL;
  }
  const struct value *uv = newest_uv(shop->arena, &shop->order, files, architecture);
  if (uv) {
    return uv;
  }
  struct order any_age = shop->order;
  any_age.cutoff = NULL;
  uv = newest_uv(shop->arena, &any_age, files, architecture);
  fail(shop->why, "%s lists no wheel of uv for %s with a checksum%s", url, architecture, uv ? age_wanted(shop) : "");
  if (!uv) {
    fail(shop->why, "%.1400s; correct image.pypi, or set image.uv = false", shop->why->message);
  }
  return uv && workshop_float(shop, "uv", "its newest release is taken", "name an index with dates in image.pypi")
             ? uv
             : NULL;
}
