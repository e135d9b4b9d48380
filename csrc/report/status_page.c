#include "report/status.h"

#include "base/path.h"
#include "base/words.h"
#include "report/ps_page.h"

static const struct state {
  const char *name;
  struct chunk words;
  const char *headline;
} states[] = {
    {"confined", {"enabled: commands are confined", "good"}, "The sandbox is on."},
    {"off", {"disabled: commands run unconfined", "warning"}, "The sandbox is off. Nothing is protected."},
    {"unconfined",
     {"enabled, but with no backend: commands run unconfined", "bad"},
     "The sandbox has no backend that works here. Nothing is protected."},
    {"untrusted",
     {"tools are refused until the frontmatter is trusted (:FlemmaSandbox trust)", "bad"},
     "No tool runs until you trust this chat's frontmatter: :FlemmaSandbox trust"},
    {"bypassed",
     {"some of flemma.nvim's tools do not go through this sandbox", "bad"},
     "Some of flemma.nvim's tools bypass the sandbox."},
    {"refusing", {"commands are refused", "bad"}, "No command runs until this is fixed:"},
};

static bool is_in_state(const struct value *status, const char *name) {
  return text_equal(page_field(status, "state"), name);
}

static const struct state *state_of(const struct value *status) {
  static const struct state for_project = {
      "untrusted", {"commands are refused, because of the project's file", "bad"}, "No command runs:"};
  if (value_get(status, "project_refusal")) {
    return &for_project;
  }
  const struct state *state = states;
  while (state < states + COUNT_OF(states) - 1 && !is_in_state(status, state->name)) {
    state++;
  }
  return state;
}

static const char *layer_of(const struct value *status, enum key_id key) {
  return value_get_string(value_get(value_get(status, "settings"), schema_short_name(key)), "layer");
}

static const char *shorten(struct arena *arena, const struct value *status, const char *path) {
  return path_shorten(arena, value_get_string(status, "home"), path);
}

static void add_backend(struct page *page, const struct value *status) {
  const char *name = value_get_string(status, "backend"), *program = value_get_string(status, "program");
  const struct value *setting = value_get(value_get(status, "settings"), schema_short_name(KEY_BACKEND));
  if (setting) {
    const char *description = value_get_string(status, "description");
    const char *text = !name         ? "none"
                       : program     ? text_format(page->arena, "%s, at %s", name, program)
                       : description ? text_format(page->arena, "%s: %s", name, description)
                                     : name;
    page_row(page, "Backend", (struct chunk){text, name ? NULL : "bad"},
             text_format(page->arena, "%s; %s", value_get_string(setting, "value"), layer_of(status, KEY_BACKEND)));
  }
  if (value_get_string(status, "image")) {
    page_row(page, "Image", (struct chunk){value_get_string(status, "image"), NULL},
             layer_of(status, KEY_PODMAN_IMAGE));
  }
  const struct value *passed_over = value_get_items(status, "passed_over");
  list_each(other, passed_over) {
    page_row(page, "Not used", (struct chunk){other->value->string, name ? "faint" : "warning"}, NULL);
  }
  if (value_get_string(status, "error") && passed_over->count == 0 && !is_in_state(status, "refusing")) {
    page_row(page, "Problem", (struct chunk){value_get_string(status, "error"), "bad"}, NULL);
  }
}

static void add_staging(struct page *page, const struct value *status) {
  struct strings direct = {0};
  list_each(item, value_get_items(status, "paths")) {
    if (text_equal(value_get_string(item->value, "access"), "writable")) {
      list_push(page->arena, &direct, shorten(page->arena, status, value_get_string(item->value, "path")));
    }
  }
  page_row(page, "Staged", (struct chunk){"writes to the workspace wait for your review", "good"},
           layer_of(status, KEY_STAGED));
  page_row(page, "Direct", (struct chunk){direct.count ? strings_join(page->arena, &direct, " ") : "nothing", NULL},
           "written without review");
}

static void add_ports(struct page *page, const char *label, const struct value *ports, const char *remark) {
  struct strings numbers = {0};
  list_each(port, ports) {
    list_push(page->arena, &numbers, text_format(page->arena, "%.0f", port->value->number));
  }
  if (numbers.count > 0) {
    page_row(page, label, (struct chunk){strings_join(page->arena, &numbers, ", "), NULL}, remark);
  }
}

static void add_proxy(struct page *page, const struct value *net) {
  enum { LONGEST_ROW = 58 };
  struct arena *arena = page->arena;
  const struct value *upstream = value_get(net, "upstream");
  if (value_get(upstream, "problem")) {
    page_row(page, "Upstream",
             (struct chunk){
                 text_format(arena, "%s %s", page_field(upstream, "source"), page_field(upstream, "problem")), "bad"},
             NULL);
  } else if (upstream) {
    page_row(page, "Upstream", (struct chunk){page_field(upstream, "proxy"), NULL}, page_field(upstream, "source"));
  }
  list_each(item, value_get_items(net, "credentials")) {
    struct strings hosts = value_to_strings(arena, value_get_items(item->value, "hosts"));
    const char *problem = value_get_string(item->value, "problem");
    struct chunk name = {page_field(item->value, "name"), problem ? "warning" : NULL};
    const char *remark = problem ? text_format(arena, "not offered: %s", problem)
                                 : text_format(arena, "for %s", strings_join(arena, &hosts, ", "));
    bool fits = strlen(name.text) + strlen(remark) <= LONGEST_ROW;
    page_row(page, "Credential", name, fits ? remark : NULL);
    if (!fits) {
      page_wrap(page, (struct chunk){"               ", NULL},
                (struct chunk){text_format(arena, "(%s)", remark), "faint"});
    }
  }
}

static void add_connections(struct page *page, const struct value *net) {
  struct arena *arena = page->arena;
  const char *mode = value_get_string(net, "mode"), *asked = value_get_string(net, "asked");
  if (!mode || !asked) {
    return;
  }
  bool fell_back = !text_equal(mode, asked);
  const char *text = text_format(arena, "%s%s%s",
                                 text_equal(mode, "open")       ? "allowed"
                                 : text_equal(mode, "isolated") ? "blocked"
                                                                : mode,
                                 fell_back ? text_format(arena, ", instead of %s", asked) : "",
                                 value_get_boolean(net, "ask") ? "; asks about unlisted hosts" : "");
  page_row(page, "Network", (struct chunk){text, fell_back ? "warning" : NULL}, value_get_string(net, "layer"));
  add_ports(page, "Ports", value_get_items(net, "ports"), "of the host's loopback, reachable from inside");
  add_ports(page, "Published", value_get_items(net, "publish"), "on the host's loopback");
  add_proxy(page, net);
  list_each(answer, value_get_items(net, "answers")) {
    page_row(page, "Allowed", (struct chunk){value_get_string(answer->value, "target"), NULL},
             text_format(arena, "your answer, for this %s", value_get_string(answer->value, "scope")));
  }
}

/* The editor adds "outside", the tools that do not run through us. */
static const struct value *list_risks(struct arena *arena, const struct value *status) {
  struct strings risks = {0}, outside = value_to_strings(arena, value_get_items(status, "outside"));
  if (is_in_state(status, "off") || is_in_state(status, "unconfined")) {
    strings_add(arena, &risks, "A command can read, change, delete or send away anything that you can.");
  } else if (outside.count > 0) {
    strings_add(arena, &risks,
                text_format(arena, "These tools run outside the sandbox, with none of its protection: %s.",
                            strings_join(arena, &outside, ", ")));
  }
  list_each(risk, value_get_items(status, "at_risk")) {
    strings_add(arena, &risks, risk->value->string);
  }
  return value_from_strings(arena, risks.items);
}

static void add_opening(struct page *page, const struct value *status) {
  const struct state *state = state_of(status);
  page_line(page, {state->headline, state->words.tone});
  if (is_in_state(status, "refusing")) {
    page_line(page, {"  ", NULL}, {page_field(status, "error"), NULL});
  }
  const char *refusal = value_get_string(status, "project_refusal");
  if (refusal) {
    page_wrap(page, (struct chunk){"  ", NULL}, (struct chunk){refusal, NULL});
  }
  page_sentences(page, "Protected", value_get_items(status, "protected"), NULL);
  page_sentences(page, "At risk", list_risks(page->arena, status), "warning");
  page_list(page,
            refusal                                ? "The project's file would loosen"
            : value_get_boolean(status, "trusted") ? "Frontmatter loosens (trusted)"
                                                   : "Frontmatter would loosen",
            value_get_items(status, "difference_in_words"), "warning");
  page_list(page, "Not enforced by this backend", value_get_items(status, "losses"), "warning");
  page_list(page, "Warnings", value_get_items(status, "warnings"), "warning");
}

static void add_summary(struct page *page, const struct value *status) {
  page_heading(page, "Sandbox");
  page_row(page, "State", state_of(status)->words, layer_of(status, KEY_ENABLED));
  add_backend(page, status);
  if (value_get_string(status, "profile")) {
    page_row(page, "Profile", (struct chunk){value_get_string(status, "profile"), NULL}, layer_of(status, KEY_PROFILE));
  }
  const char *workspace = value_get_string(status, "workspace");
  if (workspace) {
    page_row(page, "Workspace", (struct chunk){workspace, NULL}, NULL);
    add_connections(page, value_get(status, "net"));
  }
  list_each(file, value_get_items(status, "project_files")) {
    const char *state = page_field(file->value, "state");
    page_row(page, "Project", (struct chunk){shorten(page->arena, status, page_field(file->value, "path")), NULL},
             text_equal(state, "harmless") ? "loosens nothing"
             : text_equal(state, "locked") ? "refused by the lock"
                                           : state);
  }
  if (value_get_boolean(status, "staged") && value_get_boolean(status, "enabled")) {
    add_staging(page, status);
  }
  if (value_get_number(status, "variables_removed") > 0) {
    page_row(
        page, "Variables",
        (struct chunk){text_format(page->arena, "%.0f removed", value_get_number(status, "variables_removed")), NULL},
        layer_of(status, KEY_ENV_BLOCK));
  }
}

/* Whoever shows the page adds "sandboxes", since only their holders know of the jobs. */
static void add_lasting(struct page *page, const struct value *status) {
  static const char *const rows[][2] = {
      {"Calls", "calls"}, {"Ports", "ports"}, {"Grants", "grants"}, {"Guards", "guards"}};
  const struct value *lasting = value_get(status, "lasting");
  if (lasting) {
    page_heading(page, "Between calls");
  }
  for (size_t i = 0; lasting && i < COUNT_OF(rows); i++) {
    page_row(page, rows[i][0], (struct chunk){page_field(lasting, rows[i][1])}, NULL);
  }
  list_each(sandbox, value_get_items(status, "sandboxes")) {
    if (value_get_items(sandbox->value, "jobs")->count > 0) {
      page_heading(page, text_format(page->arena, "Jobs of %s", page_field(sandbox->value, "name")));
      ps_add_jobs(page, sandbox->value, value_get_string(status, "home"));
    }
  }
}

static void add_paths(struct page *page, const struct value *status) {
  const struct value *paths = value_get_items(status, "paths");
  if (paths->count > 0) {
    page_heading(page, "Paths");
  }
  list_each(item, paths) {
    const char *access = value_get_string(item->value, "access");
    const char *path = shorten(page->arena, status, value_get_string(item->value, "path"));
    page_row(page, access, (struct chunk){path, text_equal(access, "writable") ? "good" : NULL},
             text_format(page->arena, "%s; %s", value_get_string(item->value, "reason"),
                         value_get_string(item->value, "layer")));
  }
  struct strings watched = value_to_strings(page->arena, value_get_items(status, "watched"));
  const char *workspace = value_get_string(status, "workspace");
  list_each(path, &watched) {
    bool inside = workspace[1] && path_contains(workspace, *path) && !text_equal(workspace, *path);
    *path = inside ? *path + strlen(workspace) + 1 : shorten(page->arena, status, *path);
  }
  if (watched.count > 0) {
    page_row(page, "watched", (struct chunk){strings_join(page->arena, &watched, " "), NULL},
             "checked after each command");
  }
}

static void add_limits(struct page *page, const struct value *status) {
  const struct value *limits = value_get_items(status, "limits");
  if (limits->count > 0) {
    page_heading(page, "Limits");
  }
  list_each(limit, limits) {
    double number = value_get_number(limit->value, "value");
    bool bytes = text_equal(limit->key, "memory") || text_equal(limit->key, "tmp_size");
    const char *text = text_format(page->arena, "%g%s, held by %s", bytes ? number / (1 << 20) : number,
                                   bytes ? " MB" : "", value_get_string(limit->value, "mechanism"));
    page_row(page, limit->key, (struct chunk){text, NULL}, value_get_string(limit->value, "layer"));
  }
}

static void add_config_files(struct page *page, const struct value *status) {
  const struct value *places = value_get_items(status, "config_files");
  struct strings layers = value_to_strings(page->arena, value_get_items(status, "layers"));
  if (places->count > 0) {
    page_heading(page, "Configuration");
    page_row(page, "in force",
             (struct chunk){layers.count > 0 ? strings_join(page->arena, &layers, " < ") : "the defaults", NULL}, NULL);
  }
  list_each(place, places) {
    page_row(page, place->key, (struct chunk){shorten(page->arena, status, place->value->string), "faint"}, NULL);
  }
}

static void add_tools(struct page *page, const struct value *status) {
  const struct value *tools = value_get_items(status, "tools");
  if (tools->count > 0) {
    page_heading(page, "Tools");
  }
  list_each(tool, tools) {
    bool automatic = value_get_boolean(tool->value, "auto_approved");
    page_row(page, value_get_string(tool->value, "name"),
             (struct chunk){value_get_string(tool->value, "decision"), automatic ? "good" : NULL},
             value_get_string(tool->value, "reason"));
  }
}

/* A profile's long lists would bury the page, and --json has them whole. */
static const char *abridge(struct arena *arena, const struct value *value) {
  enum { MOST_ITEMS = 6 };
  if (value->type != VALUE_LIST || value->count <= MOST_ITEMS * 2) {
    return value_in_words(arena, value, false);
  }
  struct value tail = *value;
  tail.items += tail.count - MOST_ITEMS;
  tail.count = MOST_ITEMS;
  return text_format(arena, "%zu items, ending with %s", value->count, value_in_words(arena, &tail, false));
}

static void add_setting(struct page *page, const char *name, const struct value *value, const char *layer) {
  page_line(page, {text_format(page->arena, "  %s = ", name), "label"}, {abridge(page->arena, value), NULL},
            {text_format(page->arena, "  (%s)", layer), "faint"});
}

/* A line for each field, less an agent's, which has its rows under Sandbox. What the editor hands back has no origin.
 */
static void add_credential_settings(struct page *page, const char *name, const struct value *value, const char *layer) {
  if (value->type != VALUE_MAP && !(value->origin && item_is_builtin(value))) {
    add_setting(page, name, value, value->origin ? value->origin : layer);
  }
  for (size_t i = 0; value->type == VALUE_MAP && i < value->count; i++) {
    add_credential_settings(page, text_format(page->arena, "%s.%s", name, value->items[i].key), value->items[i].value,
                            layer);
  }
}

static void add_settings(struct page *page, const struct value *status) {
  bool any = false;
  list_each(setting, value_get_items(status, "settings")) {
    const char *layer = value_get_string(setting->value, "layer");
    if (text_equal(layer, default_layer)) {
      continue;
    }
    if (!any) {
      page_heading(page, "Settings other than the defaults");
    }
    any = true;
    if (text_equal(setting->key, schema_short_name(KEY_CREDENTIALS))) {
      add_credential_settings(page, setting->key, value_get(setting->value, "value"), layer);
    } else {
      add_setting(page, setting->key, value_get(setting->value, "value"), layer);
    }
  }
}

const struct value *status_page(struct arena *arena, const struct value *status) {
  struct page page = page_new(arena);
  add_opening(&page, status);
  add_summary(&page, status);
  add_lasting(&page, status);
  add_paths(&page, status);
  add_limits(&page, status);
  add_tools(&page, status);
  add_settings(&page, status);
  add_config_files(&page, status);
  page_list(&page, "Notes", value_get_items(status, "notices"), NULL);
  return page.lines;
}
