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
  registry = registry ? registry : host_variable(host, "NPM_CONFIG_REGISTRY");
  if (registry) {
    return registry;
  }
  struct strings lines =
      text_split(arena, file_text(arena, path_join(arena, host_home(host), ".npmrc"), LARGEST_NPMRC, ""), '\n');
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

static bool give_npm(struct builder *builder) {
  struct arena *arena = builder->arena;
  struct value *manifest = value_map(arena), *dependencies = value_map(arena);
  list_each(wish, &builder->order.npm) {
    const char *at = strchr(*wish + 1, '@');
    value_set_string(arena, dependencies, at ? text_slice(arena, *wish, (size_t)(at - *wish)) : *wish,
                     at ? at + 1 : "*");
  }
  value_set(arena, manifest, "dependencies", dependencies);
  const char *registry = npm_registry(builder->plan->host);
  if (registry && !has_shape(registry, SHAPE_ADDRESS)) { /* not shown: it may hold a password */
    return fail(builder->why, "npm's registry must be an http or https address with no password or query; set "
                              "npm_config_registry to one");
  }
  return builder_give(builder, "package.json", json_write(arena, manifest)) &&
         builder_give(builder, "registry", registry);
}

static const char *step_answer(struct builder *builder, const struct system *system, const char *step,
                               const char *task) {
  return builder_step(builder, system->image, step, "answer", task) ? builder_read(builder, "answer") : NULL;
}

static const struct value *resolve_npm(struct builder *builder, const struct system *system) {
  struct arena *arena = builder->arena;
  builder_say(builder, "choosing versions of %s", strings_join(arena, &builder->order.npm, ", "));
  const char *text = give_npm(builder) ? step_answer(builder, system, "resolve_npm", "resolve the npm packages") : NULL;
  const struct value *answer = NULL;
  if (!text || !json_read(arena, text, &answer, NULL, builder->why)) {
    return NULL;
  }
  struct strings unproven = value_to_strings(arena, value_get_items(answer, "unproven"));
  if (unproven.count > 0) {
    fail(builder->why, "the npm registry gives no date before the cutoff for %.1000s",
         strings_join(arena, &unproven, ", "));
    if (!builder_float(builder, "npm", "releases of unproven age are installed", "use a registry that gives dates")) {
      return NULL;
    }
  }
  return lock_npm(arena, answer, builder->why);
}

static bool fetch_uv(struct builder *builder, const struct value *uv) {
  const char *url = value_get_string(uv, "url");
  if (access(builder_path(builder, "fetched/uv.whl"), F_OK) == 0) {
    return true;
  }
  builder_say(builder, "fetching uv %s", value_get_string(uv, "version"));
  return builder_give(builder, "uv.sha256",
                      text_format(builder->arena, "%s  uv.whl\n", value_get_string(uv, "sha256"))) &&
         (service_download(builder, url, "*/*", "fetched/uv.whl") ||
          fail(builder->why, "%.1400s; try again, or correct image.pypi_files", builder->why->message));
}

static bool give_python(struct builder *builder) {
  const char *wishes = text_format(builder->arena, "%s\n", strings_join(builder->arena, &builder->order.python, "\n"));
  return builder_give(builder, "python.in", wishes) && builder_give(builder, "index", builder->order.pypi);
}

static const struct value *resolve_python(struct builder *builder, const struct system *system,
                                          const struct value *uv) {
  if (!fetch_uv(builder, uv) || !give_python(builder)) {
    return NULL;
  }
  builder_say(builder, "choosing versions of %s", strings_join(builder->arena, &builder->order.python, ", "));
  const char *text = step_answer(builder, system, "resolve_python", "resolve the Python packages");
  return text ? lock_python(builder->arena, text, builder->why) : NULL;
}

static const struct value *resolve_uv(struct builder *builder, const struct system *system) {
  const struct value *uv = service_uv(builder, system->architecture);
  const char *url = value_get_string(uv, "url");
  return uv && (text_after(url, text_format(builder->arena, "%s/", builder->order.pypi_files)) ||
                fail(builder->why, "the index keeps uv at %s; if that is right, put its start in image.pypi_files",
                     url))
             ? uv
             : NULL;
}

static bool record(struct arena *arena, struct value *lock, const char *part, const struct value *resolved) {
  value_set(arena, lock, part, resolved);
  return resolved;
}

bool packages_resolve(struct builder *builder, const struct system *system, struct value *lock) {
  const struct image_settings *order = &builder->order;
  struct arena *arena = builder->arena;
  return (!order->uv || record(arena, lock, "uv", resolve_uv(builder, system))) &&
         (order->npm.count == 0 || record(arena, lock, "npm", resolve_npm(builder, system))) &&
         (order->python.count == 0 ||
          record(arena, lock, "python", resolve_python(builder, system, value_get(lock, "uv"))));
}

static bool fetch_npm(struct builder *builder, const struct system *system, const struct value *packages) {
  builder_say(builder, "fetching the npm packages");
  return give_npm(builder) && builder_give(builder, "npm.json", json_write(builder->arena, packages)) &&
         builder_step(builder, system->image, "fetch_npm", "fetched/npm.tar", "fetch the npm packages");
}

static bool fetch_python(struct builder *builder, const struct system *system, const struct value *packages) {
  struct arena *arena = builder->arena;
  struct buffer lines = {.arena = arena};
  list_each(package, packages) {
    struct strings checksums = value_to_strings(arena, value_get(package->value, "sha256"));
    buffer_add(&lines, text_format(arena, "%s==%s --hash=sha256:%s\n", package->key,
                                   value_get_string(package->value, "version"),
                                   strings_join(arena, &checksums, " --hash=sha256:")));
  }
  builder_say(builder, "fetching the Python packages");
  return give_python(builder) && builder_give(builder, "python.txt", buffer_text(&lines)) &&
         builder_step(builder, system->image, "fetch_python", "fetched/python.tar", "fetch the Python packages");
}

bool packages_fetch(struct builder *builder, const struct system *system, const struct value *lock) {
  const struct image_settings *order = &builder->order;
  return (!order->uv || fetch_uv(builder, value_get(lock, "uv"))) &&
         (order->npm.count == 0 || fetch_npm(builder, system, value_get(lock, "npm"))) &&
         (order->python.count == 0 || fetch_python(builder, system, value_get(lock, "python")));
}
