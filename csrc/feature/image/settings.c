#include "feature/image/settings.h"

#include "feature/image/syntax.h"
#include "shell/cooldown.h"

static const struct agent_package {
  const char *agent, *npm, *python;
} agent_packages[] = {
    {"aider", .python = "aider-chat"}, {"claude", "@anthropic-ai/claude-code"},
    {"codex", "@openai/codex"},        {"gemini", "@google/gemini-cli"},
    {"opencode", "opencode-ai"},       {"pi", "@earendil-works/pi-coding-agent"},
};

static bool read_text(const struct policy *policy, enum key_id key, enum shape shape, const char **text,
                      struct failure *why) {
  *text = policy_string(policy, key);
  return shape_require(*text, shape, schema[key].name, why);
}

static bool read_address(struct arena *arena, const struct policy *policy, enum key_id key, const char **address,
                         struct failure *why) {
  if (!read_text(policy, key, SHAPE_ADDRESS, address, why)) {
    return false;
  }
  *address = text_slice(arena, *address, strlen(*address) - text_ends_with(*address, "/"));
  return true;
}

static bool read_list(struct arena *arena, const struct policy *policy, enum key_id key, enum shape shape,
                      struct strings *list, struct failure *why) {
  list_each(item, policy_value(policy, key)) {
    if (!shape_require(item->value->string, shape, schema[key].name, why)) {
      return false;
    }
    strings_add_once(arena, list, item->value->string);
  }
  return true;
}

/* A version that the user has given for the same package stands. */
static void add_package(struct arena *arena, struct strings *wishes, const char *name) {
  list_each(wish, wishes) {
    const char *rest = text_after(*wish, name);
    if (rest && strchr("@=", *rest)) {
      return;
    }
  }
  list_push(arena, wishes, name);
}

static bool read_agents(struct arena *arena, const struct policy *policy, struct image_settings *order,
                        struct failure *why) {
  list_each(item, policy_value(policy, KEY_IMAGE_AGENTS)) {
    const struct agent_package *known = agent_packages, *end = known + COUNT_OF(agent_packages);
    while (known < end && !text_equal(known->agent, item->value->string)) {
      known++;
    }
    if (known == end) {
      return fail(why, "%s: no package is known for \"%s\"; name its package in image.npm or image.python",
                  schema[KEY_IMAGE_AGENTS].name, item->value->string);
    }
    add_package(arena, known->npm ? &order->npm : &order->python, known->npm ? known->npm : known->python);
  }
  return true;
}

/* Ends the text at the mark, and gives what followed it; or NULL. */
static const char *cut_at(char *text, char mark) {
  char *place = strchr(text, mark);
  if (place) {
    *place++ = '\0';
  }
  return place;
}

static bool read_base(struct arena *arena, const struct policy *policy, struct base_name *base, struct failure *why) {
  const char *given = NULL, *registry = NULL;
  if (!read_text(policy, KEY_IMAGE_BASE, SHAPE_BASE, &given, why) ||
      !read_text(policy, KEY_IMAGE_REGISTRY, SHAPE_HOST, &registry, why)) {
    return false;
  }
  char *name = text_copy(arena, given);
  base->digest = cut_at(name, '@');
  char *last_slash = strrchr(name, '/');
  const char *tag = cut_at(last_slash ? last_slash : name, ':'), *path = text_after(name, "docker.io/");
  base->tag = tag ? tag : "latest";
  base->local = text_after(name, "localhost/");
  base->repository = name;
  if (!path && !base->local && (!last_slash || name[strcspn(name, ".:/")] == '/')) { /* it starts with no host */
    path = name;
  }
  if (path) {
    base->hub_path = strchr(path, '/') ? path : text_format(arena, "library/%s", path);
    base->repository = text_format(arena, "%s/%s", registry, base->hub_path);
  }
  if (base->local && base->digest) {
    return fail(why, "%s: a local image is named without a digest", schema[KEY_IMAGE_BASE].name);
  }
  return !strchr(base->tag, '*') || (base->hub_path && !base->digest) ||
         fail(why, "%s: * can stand only in a tag of Docker Hub, with no digest", schema[KEY_IMAGE_BASE].name);
}

static const struct value *sorted(struct arena *arena, struct strings *list) {
  strings_sort(list);
  return value_from_strings(arena, list->items);
}

bool image_settings_read(struct arena *arena, const struct policy *policy, struct image_settings *order,
                         struct failure *why) {
  unsigned days = (unsigned)policy_number(policy, KEY_COOLDOWN_DAYS);
  *order = (struct image_settings){.uv = policy_flag(policy, KEY_IMAGE_UV),
                                   .may_float = policy_flag(policy, KEY_IMAGE_ALLOW_FLOATING),
                                   .cutoff = days > 0 ? cooldown_cutoff(arena, days) : NULL};
  if (!read_base(arena, policy, &order->base, why) ||
      !read_list(arena, policy, KEY_IMAGE_PACKAGES, SHAPE_DEBIAN_NAME, &order->packages, why) ||
      !read_list(arena, policy, KEY_IMAGE_NPM, SHAPE_NPM_WISH, &order->npm, why) ||
      !read_list(arena, policy, KEY_IMAGE_PYTHON, SHAPE_PYTHON_WISH, &order->python, why) ||
      !read_agents(arena, policy, order, why) || !read_address(arena, policy, KEY_IMAGE_HUB, &order->hub, why) ||
      !read_address(arena, policy, KEY_IMAGE_SNAPSHOT, &order->snapshot, why) ||
      !read_address(arena, policy, KEY_IMAGE_PYPI, &order->pypi, why) ||
      !read_address(arena, policy, KEY_IMAGE_PYPI_FILES, &order->pypi_files, why)) {
    return false;
  }
  struct value *asked = value_map(arena);
  value_set_string(arena, asked, "base", policy_string(policy, KEY_IMAGE_BASE));
  value_set(arena, asked, "packages", sorted(arena, &order->packages));
  value_set(arena, asked, "npm", sorted(arena, &order->npm));
  value_set(arena, asked, "python", sorted(arena, &order->python));
  value_set_boolean(arena, asked, "uv", order->uv);
  order->asked = asked;
  return order->uv || order->python.count == 0 ||
         fail(why, "%s is installed by uv; set %s = true", order->python.items[0], schema[KEY_IMAGE_UV].name);
}

bool order_admits(const struct image_settings *order, const char *time) {
  return !order->cutoff || strncmp(time, order->cutoff, strlen("2026-01-31T00:00:00")) <= 0;
}
