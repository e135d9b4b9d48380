#include "feature/image/packages.h"

#include "base/json.h"
#include "base/path.h"
#include "config/json_read.h"
#include "feature/image/lock.h"
#include "feature/image/services.h"
#include "feature/image/syntax.h"
#include "os/file.h"

#include <unistd.h>

enum { LARGEST_NPMRC = 1 << 20 };

/* The user's own choice, never the project's; or NULL, which leaves it to the base's npm. */
static const char *npm_registry(struct host *host) {
  struct arena *arena = host->arena;
  const char *registry = host_variable(host, "npm_config_registry"), *filed = NULL;
  struct buffer npmrc = {.arena = arena};
  registry = registry ? registry : host_variable(host, "NPM_CONFIG_REGISTRY");
  if (registry || !file_read(path_join(arena, host_home(host), ".npmrc"), LARGEST_NPMRC, &npmrc)) {
    return registry;
  }
  struct strings lines = text_split(arena, buffer_text(&npmrc), '\n');
  list_each(line, &lines) {
    const char *rest = text_after(text_trimmed(arena, *line), "registry");
    rest = rest ? text_after(rest + strspn(rest, " \t"), "=") : NULL;
    if (rest) {
      rest += strspn(rest, " \t\"'");
      filed = text_slice(arena, rest, strcspn(rest, " \t\"';#"));
    }
  }
  return filed;
}

static bool give_npm(struct workshop *shop) {
  struct arena *arena = shop->arena;
  struct value *manifest = value_map(arena), *dependencies = value_map(arena);
  list_each(wish, &shop->order.npm) {
    const char *at = strchr(*wish + 1, '@');
    value_set_string(arena, dependencies, at ? text_slice(arena, *wish, (size_t)(at - *wish)) : *wish,
                     at ? at + 1 : "*");
  }
  value_set(arena, manifest, "dependencies", dependencies);
  const char *registry = npm_registry(shop->plan->host);
  if (registry && !has_shape(registry, SHAPE_ADDRESS)) { /* not shown: it may hold a password */
    return fail(shop->why, "npm's registry must be an http or https address with no password or query; set "
                           "npm_config_registry to one");
  }
  return workshop_give(shop, "package.json", json_write(arena, manifest)) && workshop_give(shop, "registry", registry);
}

static const char *step_answer(struct workshop *shop, const struct system *system, const char *step, const char *task) {
  return workshop_step(shop, system->image, step, "answer", task) ? workshop_read(shop, "answer") : NULL;
}

static const struct value *resolve_npm(struct workshop *shop, const struct system *system) {
  struct arena *arena = shop->arena;
  workshop_say(shop, "choosing versions of %s", strings_join(arena, &shop->order.npm, ", "));
  const char *text = give_npm(shop) ? step_answer(shop, system, "resolve_npm", "resolve the npm packages") : NULL;
  const struct value *answer = NULL;
  if (!text || !json_read(arena, text, &answer, NULL, shop->why)) {
    return NULL;
  }
  struct strings unproven = value_to_strings(arena, value_get_items(answer, "unproven"));
  if (unproven.count > 0) {
    fail(shop->why, "the npm registry gives no date before the cutoff for %.1000s",
         strings_join(arena, &unproven, ", "));
    if (!workshop_float(shop, "npm", "releases of unproven age are installed", "use a registry that gives dates")) {
      return NULL;
    }
  }
  return lock_npm(arena, answer, shop->why);
}

static bool fetch_uv(struct workshop *shop, const struct value *uv) {
  const char *url = value_get_string(uv, "url");
  if (access(workshop_path(shop, "fetched/uv.whl"), F_OK) == 0) {
    return true;
  }
  workshop_say(shop, "fetching uv %s", value_get_string(uv, "version"));
  return workshop_give(shop, "uv.sha256", text_format(shop->arena, "%s  uv.whl\n", value_get_string(uv, "sha256"))) &&
         (service_download(shop, url, "*/*", "fetched/uv.whl") ||
          fail(shop->why, "%.1400s; try again, or correct image.pypi_files", shop->why->message));
}

static bool give_python(struct workshop *shop) {
  const char *wishes = text_format(shop->arena, "%s\n", strings_join(shop->arena, &shop->order.python, "\n"));
  return workshop_give(shop, "python.in", wishes) && workshop_give(shop, "index", shop->order.pypi);
}

static const struct value *resolve_python(struct workshop *shop, const struct system *system, const struct value *uv) {
  if (!fetch_uv(shop, uv) || !give_python(shop)) {
    return NULL;
  }
  workshop_say(shop, "choosing versions of %s", strings_join(shop->arena, &shop->order.python, ", "));
  const char *text = step_answer(shop, system, "resolve_python", "resolve the Python packages");
  return text ? lock_python(shop->arena, text, shop->why) : NULL;
}

static const struct value *resolve_uv(struct workshop *shop, const struct system *system) {
  const struct value *uv = service_uv(shop, system->architecture);
  const char *url = value_get_string(uv, "url");
  return uv && (text_after(url, text_format(shop->arena, "%s/", shop->order.pypi_files)) ||
                fail(shop->why, "the index keeps uv at %s; if that is right, put its start in image.pypi_files", url))
             ? uv
             : NULL;
}

static bool record(struct arena *arena, struct value *lock, const char *part, const struct value *resolved) {
  value_set(arena, lock, part, resolved);
  return resolved;
}

bool packages_resolve(struct workshop *shop, const struct system *system, struct value *lock) {
  const struct order *order = &shop->order;
  struct arena *arena = shop->arena;
  return (!order->uv || record(arena, lock, "uv", resolve_uv(shop, system))) &&
         (order->npm.count == 0 || record(arena, lock, "npm", resolve_npm(shop, system))) &&
         (order->python.count == 0 ||
          record(arena, lock, "python", resolve_python(shop, system, value_get(lock, "uv"))));
}

static bool fetch_npm(struct workshop *shop, const struct system *system, const struct value *packages) {
  workshop_say(shop, "fetching the npm packages");
  return give_npm(shop) && workshop_give(shop, "npm.json", json_write(shop->arena, packages)) &&
         workshop_step(shop, system->image, "fetch_npm", "fetched/npm.tar", "fetch the npm packages");
}

static bool fetch_python(struct workshop *shop, const struct system *system, const struct value *packages) {
  struct arena *arena = shop->arena;
  struct buffer lines = {.arena = arena};
  list_each(package, packages) {
    struct strings checksums = value_to_strings(arena, value_get(package->value, "sha256"));
    buffer_add(&lines, text_format(arena, "%s==%s --hash=sha256:%s\n", package->key,
                                   value_get_string(package->value, "version"),
                                   strings_join(arena, &checksums, " --hash=sha256:")));
  }
  workshop_say(shop, "fetching the Python packages");
  return give_python(shop) && workshop_give(shop, "python.txt", buffer_text(&lines)) &&
         workshop_step(shop, system->image, "fetch_python", "fetched/python.tar", "fetch the Python packages");
}

bool packages_fetch(struct workshop *shop, const struct system *system, const struct value *lock) {
  const struct order *order = &shop->order;
  return (!order->uv || fetch_uv(shop, value_get(lock, "uv"))) &&
         (order->npm.count == 0 || fetch_npm(shop, system, value_get(lock, "npm"))) &&
         (order->python.count == 0 || fetch_python(shop, system, value_get(lock, "python")));
}
