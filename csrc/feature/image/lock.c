#include "feature/image/lock.h"

#include "base/json.h"
#include "feature/image/syntax.h"

// clang-format off
static const struct field asked_fields[] = {
  {"base", FORM_TEXT, SHAPE_BASE, .required = true},
  {"packages", FORM_LIST, SHAPE_DEBIAN_NAME, .required = true},
  {"npm", FORM_LIST, SHAPE_NPM_WISH, .required = true},
  {"python", FORM_LIST, SHAPE_PYTHON_WISH, .required = true},
  {"uv", FORM_FLAG, .required = true},
  {0},
};
static const struct field base_fields[] = {
  {"tag", FORM_TEXT, SHAPE_TAG},
  {"digest", FORM_TEXT, SHAPE_DIGEST, .required = true},
  {0},
};
static const struct field snapshot_fields[] = {
  {"debian", FORM_TEXT, SHAPE_STAMP, .required = true},
  {"debian-security", FORM_TEXT, SHAPE_STAMP, .required = true},
  {0},
};
static const struct field uv_fields[] = {
  {"version", FORM_TEXT, SHAPE_VERSION, .required = true},
  {"url", FORM_TEXT, SHAPE_WHEEL, .required = true},
  {"sha256", FORM_TEXT, SHAPE_SHA256, .required = true},
  {0},
};
static const struct field peer_fields[] = {{"optional", FORM_FLAG, .required = true}, {0}};
/* Those of a package-lock.json that bear on what is installed, but for "resolved" and "link": a lock names no address. */
static const struct field npm_fields[] = {
  {"name", FORM_TEXT, SHAPE_NPM_NAME},
  {"version", FORM_TEXT, SHAPE_VERSION, .required = true},
  {"integrity", FORM_TEXT, SHAPE_INTEGRITY},
  {"dependencies", FORM_TEXT, SHAPE_NPM_RANGE, .keys = SHAPE_NPM_NAME},
  {"optionalDependencies", FORM_TEXT, SHAPE_NPM_RANGE, .keys = SHAPE_NPM_NAME},
  {"peerDependencies", FORM_TEXT, SHAPE_NPM_RANGE, .keys = SHAPE_NPM_NAME},
  {"peerDependenciesMeta", FORM_RECORD, .fields = peer_fields, .keys = SHAPE_NPM_NAME},
  {"bundleDependencies", FORM_LIST, SHAPE_NPM_NAME},
  {"bin", FORM_TEXT, SHAPE_PROGRAM_FILE, .keys = SHAPE_PROGRAM},
  {"os", FORM_LIST, SHAPE_WORD},
  {"cpu", FORM_LIST, SHAPE_WORD},
  {"libc", FORM_LIST, SHAPE_WORD},
  {"optional", FORM_FLAG},
  {"peer", FORM_FLAG},
  {"inBundle", FORM_FLAG},
  {"hasInstallScript", FORM_FLAG},
  {0},
};
static const struct field python_fields[] = {
  {"version", FORM_TEXT, SHAPE_VERSION, .required = true},
  {"sha256", FORM_LIST, SHAPE_SHA256, .required = true},
  {0},
};
static const struct field lock_fields[] = {
  {"format", FORM_NUMBER, .required = true},
  {"asked", FORM_RECORD, .fields = asked_fields, .required = true},
  {"cutoff", FORM_TEXT, SHAPE_TIME},
  {"floating", FORM_LIST, SHAPE_SOURCE, .required = true},
  {"architecture", FORM_TEXT, SHAPE_WORD, .required = true},
  {"base", FORM_RECORD, .fields = base_fields, .required = true},
  {"snapshots", FORM_RECORD, .fields = snapshot_fields},
  {"debian", FORM_TEXT, SHAPE_DEBIAN_VERSION, .keys = SHAPE_DEBIAN_NAME, .required = true},
  {"uv", FORM_RECORD, .fields = uv_fields},
  {"npm", FORM_RECORD, .fields = npm_fields, .keys = SHAPE_NPM_PLACE},
  {"python", FORM_RECORD, .fields = python_fields, .keys = SHAPE_PYTHON_NAME},
  {0},
};
// clang-format on

static bool has_checksums(const struct value *lock, struct failure *why) {
  list_each(package, value_get_items(lock, "npm")) {
    /* A bundled package arrives inside the one above it, whose checksum covers it. */
    bool bundled = value_get_boolean(package->value, "inBundle") && strstr(package->key, "/node_modules/");
    if (!bundled && !value_get(package->value, "integrity")) {
      return fail(why, "npm.%s.integrity is missing", package->key);
    }
  }
  list_each(package, value_get_items(lock, "python")) {
    if (value_get_items(package->value, "sha256")->count == 0) {
      return fail(why, "python.%s.sha256 is empty", package->key);
    }
  }
  return true;
}

bool lock_check(struct arena *arena, const struct value *lock, struct failure *why) {
  double format = value_get_number(lock, "format");
  if (format > LOCK_FORMAT) {
    return fail(why, "it has format %g, and this flemma-sandbox reads format %d: upgrade it", format, LOCK_FORMAT);
  }
  if (format != LOCK_FORMAT) {
    return fail(why, "it is not a lock file of ours, which has \"format\": %d", LOCK_FORMAT);
  }
  return record_check(arena, lock, lock_fields, "", why) && has_checksums(lock, why);
}

static bool fits_wishes(struct arena *arena, const struct value *lock, const struct image_settings *order,
                        struct failure *why) {
  list_each(wish, order->asked) {
    const struct value *locked = value_get(value_get(lock, "asked"), wish->key);
    if (!value_equal(locked, wish->value)) {
      return fail(why, "it was made for %s = %.600s, and the settings ask for %.600s", wish->key,
                  json_write(arena, locked), json_write(arena, wish->value));
    }
  }
  const struct {
    const char *part;
    bool wanted;
  } parts[] = {{"uv", order->uv}, {"npm", order->npm.count > 0}, {"python", order->python.count > 0}};
  for (size_t i = 0; i < COUNT_OF(parts); i++) {
    if (parts[i].wanted != (value_get_items(lock, parts[i].part)->count > 0)) {
      return fail(why, "%s is %s", parts[i].part, parts[i].wanted ? "missing" : "there, though not asked for");
    }
  }
  const char *digest = value_get_string(value_get(lock, "base"), "digest");
  return !order->base.digest || text_equal(digest, order->base.digest) ||
         fail(why, "base.digest is not the one that image.base gives");
}

static bool fits_cooldown(struct arena *arena, const struct value *lock, const struct image_settings *order,
                          struct failure *why) {
  const char *cutoff = value_get_string(lock, "cutoff");
  struct strings floating = value_to_strings(arena, value_get_items(lock, "floating"));
  if (!order->cutoff) {
    return true;
  }
  if (!cutoff || !order_admits(order, cutoff)) {
    return fail(why, "its cutoff is %.10s, and policy.cooldown_days asks for %.10s or earlier",
                cutoff ? cutoff : "none", order->cutoff);
  }
  list_each(snapshot, value_get_items(lock, "snapshots")) {
    const char *at = snapshot->value->string;
    if (!order_admits(order, text_format(arena, "%.4s-%.2s-%.2sT%.2s:%.2s:%.2sZ", at, at + 4, at + 6, at + 9, at + 11,
                                         at + 13))) {
      return fail(why, "snapshots.%s is later than the cutoff", snapshot->key);
    }
  }
  return floating.count == 0 || order->may_float ||
         fail(why, "it does not hold %s to the cutoff, and image.allow_floating is off",
              strings_join(arena, &floating, ", "));
}

bool lock_fits(struct arena *arena, const struct value *lock, const struct image_settings *order, struct failure *why) {
  /* The file may lie where a command can write, and must not send this machine's curl to a host of its choice. */
  const char *url = value_get_string(value_get(lock, "uv"), "url");
  if (url && !text_after(url, text_format(arena, "%s/", order->pypi_files))) {
    return fail(why, "uv.url is not beneath image.pypi_files, %s", order->pypi_files);
  }
  return fits_wishes(arena, lock, order, why) && fits_cooldown(arena, lock, order, why);
}

const struct value *lock_npm(struct arena *arena, const struct value *package_lock, struct failure *why) {
  struct value *packages = value_map(arena);
  list_each(package, value_get_items(package_lock, "packages")) {
    if (!package->key || !*package->key || package->value->type != VALUE_MAP) { /* "" is our own package.json */
      continue;
    }
    if (value_get(package->value, "resolved")) {
      fail(why, "%s comes from outside the npm registry, where no date is known; leave out the package that needs it",
           package->key);
      return NULL;
    }
    struct value *kept = value_map(arena);
    for (const struct field *field = npm_fields; field->name; field++) {
      const struct value *item = value_get(package->value, field->name);
      value_set(arena, kept, field->name, item && (item->type != VALUE_LIST || item->count > 0) ? item : NULL);
    }
    list_push(arena, packages, (struct member){package->key, kept});
  }
  return packages->count > 0 || fail(why, "npm's package-lock.json lists no package") ? packages : NULL;
}

const struct value *lock_python(struct arena *arena, const char *requirements, struct failure *why) {
  struct value *packages = value_map(arena), *checksums = NULL;
  for (const char *at = requirements; *(at += strspn(at, " \n\\")); at += strcspn(at, " \n")) {
    char *word = text_slice(arena, at, strcspn(at, " \n"));
    const char *checksum = text_after(word, "--hash=sha256:"), *equals = strstr(word, "==");
    if (checksums && has_shape(checksum, SHAPE_SHA256)) {
      value_append(arena, checksums, value_string(arena, checksum));
    } else if (equals && has_shape(word, SHAPE_PYTHON_WISH)) {
      struct value *package = value_map(arena);
      value_set_string(arena, package, "version", equals + 2);
      value_set(arena, package, "sha256", checksums = value_list(arena));
      value_set(arena, packages, text_slice(arena, word, (size_t)(equals - word)), package);
    } else {
      fail(why, "uv chose \"%.200s\", which is not a release in the index", word);
      return NULL;
    }
  }
  return packages->count > 0 || fail(why, "uv chose no package") ? packages : NULL;
}

static void add_indented(struct buffer *out, const struct value *value, int indent) {
  struct arena *arena = out->arena;
  bool map = value->type == VALUE_MAP;
  if (value->count == 0) {
    buffer_add(out, json_write(arena, value));
    return;
  }
  list_each(member, value) {
    buffer_add(out, text_format(arena, "%s\n%*s", member != value->items ? "," : map ? "{" : "[", indent + 2, ""));
    buffer_add(out, map ? text_format(arena, "%s: ", json_write(arena, value_string(arena, member->key))) : "");
    add_indented(out, member->value, indent + 2);
  }
  buffer_add(out, text_format(arena, "\n%*s%s", indent, "", map ? "}" : "]"));
}

const char *lock_text(struct arena *arena, const struct value *lock) {
  struct buffer out = {.arena = arena};
  add_indented(&out, lock, 0);
  buffer_add(&out, "\n");
  return buffer_text(&out);
}
