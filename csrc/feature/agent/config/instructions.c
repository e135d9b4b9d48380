#include "feature/agent/config/instructions.h"

#include "policy/commands.h"
#include "request/grants.h"
#include "shell/git_call.h"

enum { MOST_NAMED = 12 };

static const char opening[] = "# Sandbox\n\nYou are running inside flemma-sandbox";
static const char closing[] = "\nA refusal is the user's policy, not a fault: do not work around it. ";

static const char *const network_points[] = {
    [NET_OPEN] = "The network is open.",
    [NET_FILTERED] = "The network is filtered: private addresses, mail and some hosts are refused.",
    [NET_PROXIED] = "The network is reached only through the proxy in $HTTPS_PROXY, which refuses some hosts.",
    [NET_ISOLATED] = "There is no network.",
};

static void add_point(struct buffer *out, const char *text) {
  buffer_add(out, text_format(out->arena, "- %s\n", text_inert(out->arena, text, strlen(text))));
}

/* One file serves every project, so the workspace goes unnamed. */
static const char *writable_places(const struct plan *plan) {
  struct strings places = {0};
  list_each(region, &plan->regions) {
    bool listed = region->boundary && region->access == ACCESS_WRITE && rule_has(region->rule, TRAIT_WRITABLE) &&
                  !region->rule->derived && !text_equal(region->node->path, plan->host->agent_state);
    if (listed && places.count < MOST_NAMED) {
      list_push(plan->arena, &places, region->node == plan->workspace ? "the project" : region->node->path);
    }
  }
  return places.count > 0 ? strings_join(plan->arena, &places, ", ") : "nowhere";
}

static const char *denied_categories(const struct plan *plan) {
  struct deny_list list = deny_list_of(plan->arena, plan->policy);
  struct deny_prefixes prefixes = deny_prefixes(plan->arena, &list);
  struct strings categories = {0}, examples = {0};
  list_each(prefix, &prefixes) {
    if (!strings_contain(&categories, prefix->category)) {
      list_push(plan->arena, &categories, prefix->category);
      list_push(
          plan->arena, &examples,
          text_format(plan->arena, "%s (`%s`)", prefix->category, strings_join(plan->arena, &prefix->words, " ")));
    }
  }
  return examples.count > 0 ? strings_join(plan->arena, &examples, ", ") : NULL;
}

/* What the notes on a command's errors would say, which an agent's own tool calls do not get. */
static void add_tool_points(struct buffer *out, const struct plan *plan) {
  if (plan->root.foreign) {
    return;
  }
  if (!access_reaches_host(plan_region(plan, plan->home)->access)) {
    add_point(out,
              "The user's tools are here, read-only. Most other files outside the project are out of sight, so one "
              "that is not found may well exist.");
  }
  add_point(out, "A file that is granted alone cannot be replaced (sed -i, a rename: EBUSY). Write it in place.");
  add_point(out, "If Chromium finds no usable sandbox, give it --no-sandbox.");
  if (walk_path(plan->host, "/snap/bin").node->kind == NODE_DIRECTORY) {
    add_point(out, "Snaps cannot start from /snap/bin. Run a classic one from /snap/NAME/current/bin.");
  }
}

const char *instructions_text(const struct plan *plan) {
  struct arena *arena = plan->arena;
  struct buffer out = {.arena = arena};
  const char *denied = denied_categories(plan);
  double cooldown = policy_number(plan->policy, KEY_COOLDOWN_DAYS);
  buffer_add(&out,
             text_format(arena, "%s, under its %s profile.\n\n", opening, policy_string(plan->policy, KEY_PROFILE)));
  add_point(&out, text_format(arena,
                              "Writes last in: %s. Elsewhere they fail, or stay in the sandbox until the user asks for "
                              "them; /tmp is scratch.",
                              writable_places(plan)));
  add_point(&out, "A git worktree cannot go beside the project. Use `git worktree add " WORKTREES_FOLDER
                  "/NAME`, which lasts.");
  if (plan->stage) {
    add_point(&out, "Changes to the project are staged: you see them, and the user reviews them before they apply.");
  }
  if (plan->root.foreign) {
    add_point(&out, "This is a container, with its own programs. Its system is read-only, your home lasts, and nothing "
                    "in /tmp can be executed.");
  }
  add_point(&out, "The user's credentials are absent.");
  if (plan->credentials.count > 0) {
    add_point(&out,
              "Keys and tokens here are placeholders. They work as they are, in HTTPS headers to their own hosts, "
              "through the proxy in $HTTPS_PROXY.");
  }
  if (!plan->root.foreign) {
    add_point(&out, text_format(arena,
                                "Your own settings, skills and commands are in %s, where changes last. The links there "
                                "lead to the user's, which are read-only: to change one, replace the link with a copy.",
                                plan->host->agent_state));
  }
  if (policy_flag(plan->policy, KEY_GUARD_GIT)) {
    add_point(&out, "Local git works. Its hooks, and settings that name a program, cannot be changed.");
  }
  add_point(&out, network_points[plan->net.mode]);
  if (denied) {
    add_point(&out, text_format(arena, "These kinds of command are blocked, with exit status 126: %s.", denied));
  }
  if (cooldown > 0) {
    add_point(&out, text_format(arena,
                                "Package managers ignore releases younger than %g days. On ETARGET, ENOVERSIONS or no "
                                "matching version, take an older one.",
                                cooldown));
  }
  add_tool_points(&out, plan);
  buffer_add(&out, closing);
  buffer_add(&out, "Say what you need, and why. ");
  /* No name is given, because two of a kind share this file. */
  if (plan->host->name && !plan->root.foreign && !grants_lock(plan->host, plan->policy)) {
    buffer_add(&out,
               "The user can grant a path or a host while you run, with no restart: `flemma-sandbox allow PATH` or "
               "`flemma-sandbox allow HOST:PORT` in another terminal. Then try again. It cannot work from here. "
               "A variable takes policy.env.allow and a restart.\n");
  } else {
    buffer_add(&out, "The user can grant it with policy.rw_paths, policy.ro_paths, policy.env.allow or "
                     "policy.net.except, and start you again.\n");
  }
  return buffer_text(&out);
}

const char *instructions_generated_part(struct arena *arena, const char *text) {
  const char *start = strstr(text, opening), *last = start ? strstr(start, closing) : NULL;
  return last ? text_slice(arena, text, (size_t)(last + 1 + strcspn(last + 1, "\n") - text)) : NULL;
}
