#include "feature/image/system.h"

#include "feature/image/podman/client.h"
#include "feature/image/releases.h"
#include "feature/image/services.h"
#include "feature/image/syntax.h"

/* `template` gives a digest, with or without its prefix. */
static const char *inspect(struct builder *builder, const char *image, const char *template) {
  const char *said = podman_ask(builder->plan, WORDS("image", "inspect", "--format", template, image), builder->why);
  said = !said || text_after(said, "sha256:") ? said : text_format(builder->arena, "sha256:%s", said);
  return said && shape_require(said, SHAPE_DIGEST, "podman's answer", builder->why) ? said : NULL;
}

static const struct value *pin(struct arena *arena, const char *digest) {
  struct value *base = value_map(arena);
  value_set_string(arena, base, "digest", digest);
  return digest ? base : NULL;
}

/* By its name even under a lock, which could otherwise put any image of this machine in the sandbox. */
static bool find_local(struct builder *builder, struct system *system) {
  const char *name = text_format(builder->arena, "%s:%s", builder->order.base.repository, builder->order.base.tag);
  const char *locked = value_get_string(system->base, "digest");
  system->image = inspect(builder, name, "{{.Id}}");
  if (!system->image) {
    return fail(builder->why, "the base %s is not among podman's images; make it, or correct image.base (%.900s)", name,
                builder->why->message);
  }
  system->base = pin(builder->arena, system->image);
  return !locked || text_equal(locked, system->image) ||
         fail(builder->why,
              "the base %s is %.19s, and the lock has %.19s; restore it, or run `flemma-sandbox image lock`", name,
              system->image, locked);
}

static bool pull(struct builder *builder, const char *name) {
  return builder_podman(builder, WORDS("pull", name), text_format(builder->arena, "pull %s", name));
}

static const struct value *resolve_base(struct builder *builder) {
  const struct base_name *base = &builder->order.base;
  const struct value *found = base->digest ? pin(builder->arena, base->digest) : service_base(builder);
  if (found) {
    return found;
  }
  const char *name =
      text_format(builder->arena, "%s:%s", base->repository, pattern_floating(builder->arena, base->tag));
  return builder_float(builder, "base", text_format(builder->arena, "%s is taken as it is today", name),
                       "try again, correct image.base or image.hub") &&
                 pull(builder, name)
             ? pin(builder->arena, inspect(builder, name, "{{.Digest}}"))
             : NULL;
}

static bool find_remote(struct builder *builder, struct system *system) {
  if (!system->base && !(system->base = resolve_base(builder))) {
    return false;
  }
  const char *tag = value_get_string(system->base, "tag");
  const char *name =
      text_format(builder->arena, "%s@%s", builder->order.base.repository, value_get_string(system->base, "digest"));
  builder_say(builder, "the base is %s%s", name, tag ? text_format(builder->arena, " (%s)", tag) : "");
  return (system->image = inspect(builder, name, "{{.Id}}")) ||
         (pull(builder, name) && (system->image = inspect(builder, name, "{{.Id}}")));
}

static bool survey(struct builder *builder, struct system *system) {
  struct arena *arena = builder->arena;
  const char *text = builder_step(builder, system->image, "survey", "answer", "look into the base")
                         ? builder_read(builder, "answer")
                         : NULL;
  if (!text) {
    return false;
  }
  struct strings lines = text_split(arena, text, '\n');
  struct value *facts = value_map(arena);
  system->has = (struct strings){0};
  system->packages = value_map(arena);
  list_each(line, &lines) {
    struct strings words = text_split(arena, *line, ' ');
    if (words.count == 3 && text_equal(words.items[0], "installed")) {
      value_set_string(arena, system->packages, words.items[1], words.items[2]);
    } else if (words.count == 2 && text_equal(words.items[0], "has")) {
      list_push(arena, &system->has, words.items[1]);
    } else if (words.count == 2) {
      value_set_string(arena, facts, words.items[0], words.items[1]);
    }
  }
  system->architecture = value_get_string(facts, "architecture");
  system->distribution = value_get_string(facts, "distribution");
  system->suite = value_get_string(facts, "suite");
  return shape_require(system->architecture, SHAPE_WORD, "the base's architecture", builder->why);
}

bool system_start(struct builder *builder, const struct value *lock, struct system *system) {
  *system = (struct system){.base = value_get(lock, "base"), .snapshots = value_get(lock, "snapshots")};
  if (!(builder->order.base.local ? find_local : find_remote)(builder, system) || !survey(builder, system)) {
    return false;
  }
  const char *locked = value_get_string(lock, "architecture");
  return !locked || text_equal(locked, system->architecture) ||
         fail(builder->why,
              "the lock is for %s, and the base here is %s; keep a lock for each, and name it in image.lock", locked,
              system->architecture);
}

static bool has_snapshots(struct builder *builder, const struct system *system) {
  return (system->distribution && text_equal(system->distribution, "debian") && has_shape(system->suite, SHAPE_WORD)) ||
         fail(builder->why, "the base is not a release of Debian, so Debian's snapshots have no packages for it");
}

static bool resolve_snapshots(struct builder *builder, struct system *system) {
  return !builder->order.cutoff ||
         (has_snapshots(builder, system) && (system->snapshots = service_snapshots(builder))) ||
         builder_float(builder, "debian", "its packages come from apt's own sources as they are today",
                       "try again, correct image.snapshot or image.base");
}

static const char *sources_list(const struct builder *builder, const struct system *system) {
  static const char *const pockets[][2] = {{"debian", ""}, {"debian", "-updates"}, {"debian-security", "-security"}};
  struct buffer lines = {.arena = builder->arena};
  for (size_t i = 0; i < COUNT_OF(pockets) && system->snapshots; i++) {
    buffer_add(&lines,
               text_format(builder->arena, "deb %s/archive/%s/%s/ %s%s main\n", builder->order.snapshot, pockets[i][0],
                           value_get_string(system->snapshots, pockets[i][0]), system->suite, pockets[i][1]));
  }
  return buffer_text(&lines);
}

static bool give(struct builder *builder, const struct system *system, const struct strings *packages, bool upgrades) {
  if (system->snapshots && !has_snapshots(builder, system)) {
    return false;
  }
  return builder_give(builder, "sources.list", sources_list(builder, system)) &&
         builder_give(builder, "packages",
                      text_format(builder->arena, "%s\n", strings_join(builder->arena, packages, "\n"))) &&
         builder_give(builder, "upgrade", upgrades ? "yes" : NULL) &&
         builder_give(builder, "may-float", upgrades && builder->order.may_float ? "yes" : NULL);
}

bool system_give_packages(struct builder *builder, struct system *system, const struct strings *packages) {
  return (system->snapshots || resolve_snapshots(builder, system)) && give(builder, system, packages, false);
}

static struct strings wanted_packages(const struct builder *builder, const struct system *system) {
  const struct image_settings *order = &builder->order;
  struct strings packages = {0};
  strings_extend(builder->arena, &packages, order->packages.items);
  const struct {
    const char *package;
    bool needed;
  } tools[] = {
      {"npm", order->npm.count > 0},
      {"python3", order->python.count > 0},
      {"unzip", order->uv && !strings_contain(&system->has, "python3")},
  };
  for (size_t i = 0; i < COUNT_OF(tools); i++) {
    if (tools[i].needed && !strings_contain(&system->has, tools[i].package)) {
      strings_add_once(builder->arena, &packages, tools[i].package);
    }
  }
  return packages;
}

/* NAME=VERSION for each of these packages that the others lack at that version. */
static struct strings lacking(struct arena *arena, const struct value *packages, const struct value *others) {
  struct strings pins = {0};
  list_each(package, packages) {
    if (!value_equal(package->value, value_get(others, package->key))) {
      list_push(arena, &pins, text_format(arena, "%s=%s", package->key, package->value->string));
    }
  }
  return pins;
}

static bool agrees(struct builder *builder, const struct value *locked, const struct system *system) {
  struct strings extra = lacking(builder->arena, system->packages, locked);
  struct strings missing = lacking(builder->arena, locked, system->packages);
  return extra.count + missing.count == 0 ||
         fail(builder->why, "the Debian packages differ from the lock's: %s is %s; run `flemma-sandbox image lock`",
              extra.count > 0 ? extra.items[0] : missing.items[0], extra.count > 0 ? "extra" : "missing");
}

const char *system_build(struct builder *builder, const char *from, const char *stage, const char *const *options,
                         const char *task) {
  struct arena *arena = builder->arena;
  struct strings words = {0};
  from = builder_alias(builder, from);
  if (!from) {
    return NULL;
  }
  /* One layer for the stage, so that what it copies in and removes again is not kept. */
  strings_add(arena, &words, "build", "--layers=false", "--force-rm", "--pull=never", "--target", stage, "--file",
              builder_path(builder, "recipe/Containerfile"), "--iidfile", builder_path(builder, "built"),
              text_format(arena, "--build-arg=BASE=%s", from), text_format(arena, "--build-arg=SYSTEM=%s", from));
  strings_extend(arena, &words, options);
  strings_add(arena, &words, builder->directory);
  const char *id = builder_podman(builder, words.items, task) ? builder_read(builder, "built") : NULL;
  id = id ? text_trimmed(arena, id) : NULL;
  return id && shape_require(id, SHAPE_DIGEST, "the id of the new image", builder->why) ? id : NULL;
}

bool system_install(struct builder *builder, const struct value *lock, struct system *system) {
  const struct value *locked = value_get(lock, "debian");
  struct strings packages = lock ? lacking(builder->arena, locked, system->packages) : wanted_packages(builder, system);
  if (packages.count == 0) {
    return !lock || agrees(builder, locked, system);
  }
  if ((!lock && !resolve_snapshots(builder, system)) || !give(builder, system, &packages, !lock)) {
    return false;
  }
  const char *stamp = value_get_string(system->snapshots, "debian");
  builder_say(builder, "installing Debian's packages from %s%s", stamp ? "the snapshot of " : "apt's own sources",
              stamp ? stamp : "");
  system->image =
      system_build(builder, system->image, "system", WORDS("--network=host"), "install the Debian packages");
  if (!system->image) {
    return false;
  }
  list_push(builder->arena, &builder->scrap, system->image);
  if (!survey(builder, system)) {
    return false;
  }
  if (strings_contain(&system->has, "floated")) {
    system->snapshots = NULL;
    fail(builder->why, "apt could not read the snapshot");
    return builder_float(builder, "debian", "its packages came from apt's own sources as they are today", "try again");
  }
  return !lock || agrees(builder, locked, system);
}
