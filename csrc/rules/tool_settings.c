/* A file that holds a secret is hidden, and commands get a copy without it. Hiding alone would be less safe than no
 * sandbox: npm would ask the public registry for private names, and run the scripts that the user forbids. */
#include "rules/tool_settings.h"

#include "base/path.h"
#include "plan/environment.h"
#include "policy/floor.h"
#include "rules/entries.h"
#include "rules/reveal.h"
#include "rules/rules.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

struct file {
  const struct tool_file *tool;
  const char *place, *path;
  struct walk walk;
};

struct files {
  struct file *items;
  size_t count, capacity;
};

static void add_place(const struct plan *plan, const struct tool_file *tool, const char *place, const char *path,
                      struct files *files) {
  struct directory entries = {0};
  struct walk walk = walk_path(plan->host, path);
  if (!text_ends_with(place, "/")) {
    list_push(plan->arena, files, (struct file){tool, place, path, walk});
  } else if (!walk.error && walk.node->kind == NODE_DIRECTORY && node_list(plan->host, walk.node, &entries)) {
    list_each(entry, &entries) {
      const char *inner = path_join(plan->arena, path, entry->name);
      list_push(plan->arena, files, (struct file){tool, place, inner, walk_path(plan->host, inner)});
    }
  }
}

/* A variable may hold a list, and may name a program where the directory above it is meant. */
static struct strings paths_of(const struct plan *plan, const char *place) {
  struct strings paths = {0};
  const char *rest = place + strcspn(place, "/");
  if (*place == '%') { /* each installation that is revealed */
    list_each(prefix, &plan->installations) {
      strings_add(plan->arena, &paths, path_join(plan->arena, (*prefix)->path, rest + 1));
    }
    return paths;
  }
  if (*place == '$' && place[1] != '{') {
    const char *value = host_variable(plan->host, text_slice(plan->arena, place + 1, (size_t)(rest - place) - 1));
    bool is_list = text_after(place, "$XDG_CONFIG_DIRS") || text_equal(place, "$GEMRC") || text_after(place, "$PATH/");
    struct strings roots = value && is_list ? text_split(plan->arena, value, ':') : paths;
    strings_add(plan->arena, &roots, is_list ? NULL : value);
    list_each(root, &roots) {
      if (text_after(place, "$PATH/") && (!text_ends_with(*root, "/bin") || text_after(*root, "/mnt/c/"))) {
        continue; /* Windows' are slow to look at */
      }
      const char *in_home = text_after(*root, "~/");
      const char *path = path_anchor(plan->arena, (in_home ? plan->home : plan->workspace)->path,
                                     text_format(plan->arena, "%s%s", in_home ? in_home : *root, rest));
      strings_add(plan->arena, &paths, strstr(rest, "/..") ? path_simplify(plan->arena, path) : path);
    }
    return paths;
  }
  struct strings spellings = entry_spellings(plan, place);
  list_each(spelling, &spellings) {
    const char *path = plan_expand(plan->host, *spelling, &(struct failure){0});
    if (path) {
      strings_add_once(plan->arena, &paths, path);
    }
  }
  return paths;
}

static struct files find_files(const struct plan *plan) {
  struct files files = {0};
  for (const struct tool_file *tool = tool_files; tool->places; tool++) {
    for (const char *const *place = tool->places; *place; place++) {
      struct strings paths = paths_of(plan, *place);
      list_each(path, &paths) {
        add_place(plan, tool, *place, *path, &files);
      }
    }
  }
  return files;
}

/* credential_has_source has to wait for the regions. */
static bool holds_placeholder(const struct plan *plan, const char *variable) {
  list_each(credential, &plan->credentials) {
    if (strings_contain(&credential->variables, variable)) {
      return plan->net.mode != NET_ISOLATED && !plan->root.foreign &&
             (environment_credential(plan, credential) || credential->command.count > 0);
    }
  }
  return false;
}

static bool is_passed_on(const void *context, const char *variable) {
  const struct plan *plan = context;
  const char *value = getenv(variable); /* not host_variable, which keeps a record */
  return !plan || holds_placeholder(plan, variable) ||
         (!environment_blocks(plan->policy, variable) && (!value || environment_value(plan, variable, value)));
}

/* Package managers stumble over a reference to a variable that is removed. In the workspace it stays even then, or the
 * next commit would drop it. */
struct redaction tool_file_redaction(const struct plan *plan, const struct node *file) {
  return (struct redaction){plan->arena, is_passed_on, is_in_project(plan, file) ? NULL : plan};
}

struct reading {
  const char *text, *copy, *problem;
  bool secret, recoded;
};

static struct reading read_file(const struct plan *plan, const struct file *file) {
  const struct node *node = file->walk.node;
  struct buffer contents = {.arena = plan->arena};
  if (!node_read(node, LARGEST_TOOL_FILE, &contents)) {
    int error = errno;
    return (struct reading){"", NULL, strerror(error), error != EACCES || node_stat(node)->owner == geteuid()};
  }
  const char *text = buffer_text(&contents);
  bool recoded = strlen(text) != contents.length;
  if (recoded) {
    text = file->tool->format == FORMAT_XML ? xml_from_utf16(plan->arena, text, contents.length) : NULL;
  }
  if (!text) {
    return (struct reading){"", NULL, "it has NUL bytes, as UTF-16 does", true};
  }
  struct redaction redaction = tool_file_redaction(plan, node);
  redaction.has_samples = file->tool->has_samples;
  const char *copy = redact(&redaction, file->tool->format, text);
  return (struct reading){text, copy, redaction.problem, redaction.found || redaction.problem, recoded};
}

struct nodes tool_files_with_secrets(const struct plan *plan) {
  struct files files = find_files(plan);
  struct nodes nodes = {0};
  list_each(file, &files) {
    if (!file->walk.error && file->walk.node->kind == NODE_FILE && read_file(plan, file).secret) {
      list_push(plan->arena, &nodes, file->walk.node);
    }
  }
  return nodes;
}

const char *tool_file_warning(const struct plan *plan, const char *path, const char *problem) {
  return text_format(plan->arena,
                     "%s is hidden with its settings, since its secrets cannot be told from them: %s. Correct it, or "
                     "add it to policy.ro_paths to show it whole",
                     text_inert(plan->arena, path, strlen(path)), problem);
}

static const char *profile_that_hides(const struct value *entries) {
  for (size_t i = 0; entries && i < entries->count; i++) {
    const char *origin = entries->items[i].value->origin;
    if (origin && text_after(origin, "profile ")) {
      return origin;
    }
  }
  return NULL;
}

static bool hides_secrets(const struct plan *plan) {
  return policy_flag(plan->policy, KEY_GUARD_SECRETS) ||
         profile_that_hides(policy_value(plan->policy, KEY_HIDDEN_PATHS));
}

/* A confining profile's, which is a hard one, or else the guard's. */
static struct rule hiding(const struct plan *plan) {
  const struct policy *policy = plan->policy;
  const char *profile = profile_that_hides(policy_value(policy, KEY_HIDDEN_PATHS));
  struct rule rule = rule_from(plan, profile ? KEY_HIDDEN_PATHS : KEY_GUARD_SECRETS, RULE_HIDE, ACCESS_HIDDEN,
                               "credentials among a tool's settings");
  rule.layer = profile ? profile : rule.layer;
  rule.traits |= TRAIT_CREDENTIAL;
  rule.floor = floor_demands(policy, KEY_GUARD_SECRETS) || profile_that_hides(policy_floor(policy, KEY_HIDDEN_PATHS));
  return rule;
}

/* Whether the user has listed this very path, or made an exception of it. */
static bool is_opened(const struct plan *plan, const struct node *node) {
  bool opened = is_granted(plan, node);
  list_each(rule, &plan->rules) {
    opened |= rule->kind == RULE_UNHIDE && rule->node == node && rule_is_listed_secret(rule);
  }
  return opened;
}

static const struct node *store_of(const struct plan *plan, const struct tool_file *tool) {
  const char *path = tool->store ? plan_expand(plan->host, tool->store, &(struct failure){0}) : NULL;
  return path ? walk_path(plan->host, path).node : NULL;
}

/* Whether anything hides it but our own knowledge of that tool. */
static bool is_hidden_otherwise(const struct plan *plan, const struct node *store, const struct node *node) {
  list_each(rule, &plan->rules) {
    if (rule->access != ACCESS_HIDDEN || rule->kind == RULE_UNHIDE || !node_contains(rule->node, node)) {
      continue;
    }
    bool builtin = rule_has(rule, TRAIT_CREDENTIAL) || (rule->layer && text_after(rule->layer, "profile "));
    bool lifted = builtin && store && (rule->node == store || (rule->node == node && node->kind == NODE_FILE));
    for (const struct node *between = node->parent; between && between->length > rule->node->length;
         between = between->parent) {
      lifted |= rule->kind == RULE_HIDE && !rule->floor && is_opened(plan, between);
    }
    if (!lifted) {
      return true;
    }
  }
  return false;
}

static void lift_store(struct plan *plan, const struct node *node) {
  struct rule rule = rule_from(plan, KEY_GUARD_SECRETS, RULE_UNHIDE, ACCESS_HIDDEN, "a tool's settings");
  rule.node = node;
  plan_add(plan, rule);
  rule.floor = true;
  plan_add(plan, rule);
}

static void show_rest_of_store(struct plan *plan, const struct tool_file *tool) {
  const struct node *store = store_of(plan, tool);
  for (const char *const *name = tool->harmless; store && store->kind == NODE_DIRECTORY && *name; name++) {
    struct walk walk = walk_from(plan->host, store, *name);
    if (walk.detours.count == 0 && !is_hidden_otherwise(plan, store, walk.node) &&
        plan_reveal(plan, path_join(plan->arena, plan_expand(plan->host, tool->store, &(struct failure){0}), *name),
                    "a tool's settings")) {
      lift_store(plan, walk.node);
    }
  }
}

static void hide_keys(struct plan *plan, struct rule rule, const struct strings *keys) {
  rule.reason = "a client's private key";
  list_each(path, keys) {
    struct walk walk = walk_path(plan->host, *path);
    if (hides_secrets(plan) && !is_in_project(plan, walk.node) && (rule.floor || !is_opened(plan, walk.node))) {
      plan_protect(plan, rule, &walk);
    }
  }
}

/* One that the user makes while a command runs is hidden until the next launch has read it. */
static void watch_absent(struct plan *plan, const struct rule *rule, const struct file *file) {
  const struct node *node = file->walk.node;
  if (file->tool->takes_logins || (node_contains(plan->home, node) && !could_be_written(plan, node))) {
    struct rule *cause = arena_new(plan->arena, struct rule);
    *cause = *rule;
    list_push(plan->arena, &plan->absent_secrets, (struct watch){node, cause});
  }
}

/* For the tools that have no variable for their file. Bun is one, and reads npm's too. */
static const char *name_in_config(const struct plan *plan, const struct file *file) {
  if (text_equal(file->place, "~/.bunfig.toml") || text_equal(file->place, "~/.npmrc")) {
    return path_name(file->place);
  }
  const char *config = text_format(plan->arena, "%s/", host_base(plan->host, BASE_CONFIG));
  return file->tool->variable ? NULL : text_after(file->path, config);
}

static void offer_copy(struct plan *plan, const struct file *file, const struct reading *reading) {
  const char *path = file->walk.node->path;
  if (reading->problem) {
    plan_notice(plan, true, tool_file_warning(plan, path, reading->problem));
    return;
  }
  bool named = *file->place == '$' && !strchr(file->place, '/');
  list_push(plan->arena, &plan->substitutes,
            (struct substitute){path, reading->copy, .variable = named ? file->place + 1 : NULL,
                                .in_config = name_in_config(plan, file), .tool = file->tool});
}

/* A link that a command could have made may lead anywhere, so nothing is shown or copied through it. */
static void settle(struct plan *plan, struct rule rule, const struct file *file) {
  const struct node *node = file->walk.node, *store = store_of(plan, file->tool);
  struct reading reading = read_file(plan, file);
  bool opened = !rule.floor && (is_opened(plan, node) || (store && is_opened(plan, store)));
  bool hides = reading.secret && !opened && (hides_secrets(plan) || is_out_of_sight(plan, node));
  bool shows = !written_link_in(plan, &file->walk) && !is_hidden_otherwise(plan, store, node) &&
               !(plan->root.foreign && is_out_of_sight(plan, node));
  if (hides) {
    rule.reason = shows && !reading.problem ? "credentials; commands get a read-only copy without them" : rule.reason;
    plan_protect(plan, rule, &file->walk);
  }
  if (shows && hides) {
    offer_copy(plan, file, &reading);
  } else if (shows && store) {
    lift_store(plan, node);
  }
  /* Logging in writes the token into the user's own file, where a command that is running could read it. */
  bool gains_logins = file->tool->gains_logins && node_stat(node)->owner == geteuid();
  if (shows && !reading.secret && !opened && gains_logins && hides_secrets(plan) && !reading.recoded &&
      !plan->root.foreign && !could_be_written(plan, node)) {
    list_push(plan->arena, &plan->substitutes, (struct substitute){node->path, reading.text});
  }
  list_each(detour, &file->walk.detours) {
    if (shows && store && (*detour)->kind == NODE_LINK && node_contains(store, *detour) &&
        !is_hidden_otherwise(plan, store, *detour)) {
      lift_store(plan, *detour);
    }
  }
  if (shows && !could_be_written(plan, node)) {
    struct strings keys =
        follow_named_files(plan, file->tool->has_samples && !reading.secret ? reading.copy : reading.text);
    hide_keys(plan, rule, opened ? &(struct strings){0} : &keys);
  }
}

void add_tool_settings(struct plan *plan) {
  struct rule rule = hiding(plan);
  struct files files = find_files(plan);
  struct nodes settled = {0};
  list_each(file, &files) {
    const struct node *node = file->walk.node;
    bool guarded = hides_secrets(plan) && (rule.floor || !is_opened(plan, node));
    if (file->walk.error == EACCES && guarded && node_stat(node)->owner == geteuid() &&
        !node_contains(node, plan->home)) {
      plan_protect(plan, rule, &file->walk); /* a command could open that directory up again */
    } else if (!file->walk.error && node->kind == NODE_MISSING && guarded) {
      watch_absent(plan, &rule, file);
    } else if (!file->walk.error && node->kind == NODE_FILE) {
      if (!nodes_contain(&settled, node)) {
        list_push(plan->arena, &settled, node);
        settle(plan, rule, file);
      }
      (void)plan_reveal(plan, file->path, "a tool's settings"); /* whatever hides it still does */
    }
  }
  for (const struct tool_file *tool = tool_files; tool->places; tool++) {
    show_rest_of_store(plan, tool);
  }
}
