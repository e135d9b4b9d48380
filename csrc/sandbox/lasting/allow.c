#include "sandbox/lasting/allow.h"

#include "backend/network.h"
#include "base/path.h"
#include "config/json_read.h"
#include "host/repository.h"
#include "os/descriptor.h"
#include "plan/explain.h"
#include "policy/net_rule.h"
#include "policy/ssh_hosts.h"
#include "rules/build.h"
#include "rules/entries.h"
#include "sandbox/lasting/client.h"
#include "sandbox/lasting/roster.h"

#include <errno.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const effects[] = {[GRANT_WRITE] = "writable",
                                      [GRANT_READ] = "readable",
                                      [GRANT_HOST] = "reachable",
                                      [GRANT_PORT] = "reachable",
                                      [GRANT_PUBLISH] = "published on the host's loopback",
                                      [GRANT_SSH] = "allowed"};

const char *grant_label(struct arena *arena, const struct grant *grant) {
  static const char *const leads[] = {[GRANT_PORT] = "localhost:", [GRANT_PUBLISH] = "port ", [GRANT_SSH] = "ssh to "};
  return text_format(arena, "%s%s", leads[grant->kind] ? leads[grant->kind] : "", grant->target);
}

bool subject_named(struct host *host, const struct evaluator *evaluator, const char *name, struct subject *subject,
                   struct failure *why) {
  const char *text = holder_ask(host, name, (struct frame){HOLDER_DESCRIBE}, NULL, why);
  const struct value *encoded = NULL;
  struct job job = {{.channel = -1, .evaluator = *evaluator}};
  if (!text || !json_read(host->arena, text, &encoded, NULL, why) ||
      !job_decode(host->arena, encoded, host->program, evaluator, &job, why)) {
    return false;
  }
  *subject = (struct subject){job.sandbox.request, job.sandbox.selection.choice};
  return true;
}

/* A path is left as it was given. */
static bool read_wish(struct arena *arena, const struct wish *wish, struct grant *grant, struct failure *why) {
  struct destination to;
  *grant = (struct grant){wish->read_only ? GRANT_READ : GRANT_WRITE, wish->always ? SCOPE_PROJECT : SCOPE_SANDBOX,
                          wish->text};
  if (wish->publish) {
    grant->kind = GRANT_PUBLISH;
    return port_parse(wish->text) || fail(why, "a port is a number from 1 to 65535");
  }
  if (wish->ssh) {
    if (!ssh_host_parse(wish->text, &to)) {
      return fail(why, "write HOST or HOST:PORT, without a user or a wildcard");
    }
    *grant = (struct grant){GRANT_SSH, grant->scope, destination_text(arena, &to)};
    return true;
  }
  if (*wish->text == '/') {
    return true;
  }
  if (!network_names_destination(wish->text, &to)) {
    return fail(why, "it is neither a path nor HOST:PORT");
  }
  bool loopback = *to.name ? text_equal(to.name, "localhost") : address_is_loopback(&to.address);
  grant->kind = loopback ? GRANT_PORT : GRANT_HOST;
  grant->target = loopback ? text_format(arena, "%u", to.port) : destination_text(arena, &to);
  return true;
}

/* Other sandboxes write the workspace and /tmp, even where this one does not. */
static const struct node *plantable_link(const struct plan *plan, const struct walk *walk) {
  list_each(link, &walk->detours) {
    if ((*link)->kind == NODE_LINK &&
        (node_stat((*link)->parent)->mode & S_IWOTH ||
         (node_contains(plan->workspace, *link) && !node_contains(plan->workspace, plan->home)))) {
      return *link;
    }
  }
  return replaceable_link_in(plan, walk);
}

/* Makes the target canonical, and a credential's grant one to read. */
static bool settle_path(const struct plan *plan, const struct plan *bare, const struct wish *wish, struct grant *grant,
                        struct failure *why) {
  struct walk walk = walk_path(plan->host, wish->text);
  if (walk.error) {
    return fail(why, "%s", strerror(walk.error));
  }
  struct verdict verdict = plan_judge(bare, walk.node->path);
  const struct node *link = plantable_link(plan, &walk), *existing = walk.node;
  grant->target = walk.node->path;
  grant->kind = grant_kind_for(bare, grant);
  if (link && !grant_is_met(bare, grant)) {
    return fail(why, "it leads to %s through %s, a link that a command could have made; if you mean that, name it",
                walk.node->path, link->path);
  }
  if (verdict_is_secret(&verdict) && wish->offered) {
    return fail(why, "it is a credential, and is granted only when you name it to allow");
  }
  while (existing->kind == NODE_MISSING) {
    existing = existing->parent;
  }
  if (existing != walk.node && grant_is_met(bare, grant)) {
    return fail(why, "it does not exist; if you mean a host, add its port, as in example.com:443");
  }
  if (existing != walk.node && (verdict_grantable(&verdict) || verdict_is_secret(&verdict))) {
    bool narrow = !node_contains(existing, bare->home) && !verdict_is_secret(&verdict);
    return fail(why, "it does not exist; create it first%s%s", narrow ? ", or allow " : "",
                narrow ? existing->path : "");
  }
  return true;
}

static bool port_is_taken(unsigned port) {
  struct sockaddr_in address = {
      .sin_family = AF_INET, .sin_port = htons((uint16_t)port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  cleanup_fd int fd = socket(AF_INET, SOCK_STREAM, 0);
  return fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
         bind(fd, (struct sockaddr *)&address, sizeof address) != 0;
}

static const char *new_warning(const struct plan *before, const struct plan *after) {
  list_each(notice, &after->notices) {
    bool known = !notice->warning;
    list_each(old, &before->notices) {
      known |= text_equal(old->text, notice->text);
    }
    if (!known) {
      return notice->text;
    }
  }
  return NULL;
}

static const struct plan *settled(const struct subject *subject, const struct plan *plan, struct failure *why) {
  const struct backend *backend = subject->choice.builtin;
  plan = plan && backend ? network_settle(plan, &subject->choice, false, why) : plan;
  return plan && (!backend || backend_bears(plan, backend, why)) ? plan : NULL;
}

/* Builds the Plan that the grant would give, in which the admin floor has had its say. */
static bool try_out(const struct subject *subject, const struct plan *bare, const struct grant *grant,
                    struct failure *why) {
  struct grants grants = grants_read(bare->host);
  list_push(bare->arena, &grants, *grant);
  const struct policy *policy = policy_with_grants(bare, &grants);
  const char *objection = grants.items[grants.count - 1].objection;
  if (objection) {
    return fail(why, "%s", objection);
  }
  const struct plan *after = settled(subject, plan_build(bare->host, policy, why), why);
  if (!after) {
    return false;
  }
  const char *warning = new_warning(subject->request->plan, after);
  bool is_network = !grant_is_path(grant) && grant->kind != GRANT_SSH;
  if (!grant_is_met(after, grant) || (warning && is_network)) { /* such as of a way to Neovim's port */
    return fail(why, "%s", warning ? warning : grant_obstacle(after, grant));
  }
  return true;
}

static bool is_open(struct host *host) {
  return host->name && name_holder(name_link(host, host->name)).pid;
}

static const char *lifetime(const struct plan *plan, enum grant_scope scope) {
  const struct host *host = plan->host;
  if (scope == SCOPE_PROJECT) {
    return text_format(plan->arena, "for the project %s, until you take it back with allow --revoke",
                       plan->workspace->path);
  }
  if (host_is_chat(host)) {
    return text_ends_with(host->conversation, "/0") ? "for commands outside chats until Neovim exits"
                                                    : "for this chat until Neovim exits";
  }
  return text_format(plan->arena, "in the sandbox %s until %s", host->name,
                     host->conversation ? "it closes" : "its agent exits");
}

static void say(struct arena *arena, struct allowance *done, const char *sentence) {
  done->text = text_format(arena, "%s %s", done->text, sentence);
}

/* The names of the open sandboxes that the change concerns. */
static struct strings concerned(const struct plan *plan, struct allowance *done) {
  struct arena *arena = plan->arena;
  struct strings names = {0};
  strings_add(arena, &names, is_open(plan->host) ? plan->host->name : NULL);
  const struct value *others = done->grant.scope == SCOPE_PROJECT ? roster_read(plan->host, NULL) : value_list(arena);
  list_each(other, others) {
    const char *name = value_get_string(other->value, "name"), *workspace = value_get_string(other->value, "workspace");
    if (workspace && text_equal(workspace, plan->workspace->path)) {
      strings_add_once(arena, &names, name);
    } else if (!workspace && !strings_contain(&names, name)) {
      done->live = false;
      say(arena, done, text_format(arena, "The sandbox %s does not answer, and has not been told.", name));
    }
  }
  return names;
}

static bool refresh(struct host *host, const char *name, struct failure *why) {
  return holder_ask(host, name, (struct frame){HOLDER_REFRESH}, NULL, why) || !name_holder(name_link(host, name)).pid;
}

/* Another sandbox of the project has a policy and a lock of its own. */
static bool suits_other(struct host *host, const struct evaluator *evaluator, const char *name,
                        const struct grant *grant, struct failure *why) {
  struct subject other;
  if (!subject_named(host, evaluator, name, &other, why)) {
    return false;
  }
  const struct plan *plan = other.request->plan;
  const char *lock = grants_lock(plan->host, plan->policy);
  return grant_is_met(plan, grant) || fail(why, "%s", lock ? lock : grant_obstacle(plan, grant));
}

static void deliver(const struct plan *plan, const struct evaluator *evaluator, struct allowance *done) {
  struct host *host = plan->host;
  struct arena *arena = plan->arena;
  struct strings names = concerned(plan, done), reached = {0};
  bool ends_with_agent = done->grant.scope == SCOPE_SANDBOX && !host->conversation;
  list_each(name, &names) {
    struct failure why;
    bool own = host->name && text_equal(host->name, *name);
    if (!own && !suits_other(host, evaluator, *name, &done->grant, &why)) {
      done->live = false;
      say(arena, done, text_format(arena, "The sandbox %s does not get it: %s.", *name, why.message));
    } else if (!refresh(host, *name, &why)) {
      done->live = false;
      say(arena, done,
          text_format(arena, "What is running in %s does not get it: %s. The next call%s.", *name, why.message,
                      ends_with_agent ? " there has it; for the agent, add --always and start it again"
                                      : " or launch has it"));
    } else if (done->grant.scope == SCOPE_PROJECT) {
      list_push(arena, &reached, *name);
    }
  }
  if (reached.count > 0) {
    say(arena, done, text_format(arena, "It is in force now in %s.", strings_join(arena, &reached, ", ")));
  }
}

static bool grant_wish(const struct subject *subject, const struct evaluator *evaluator, const struct wish *wish,
                       struct allowance *done, struct failure *why) {
  const struct plan *plan = subject->request->plan, *bare = plan_without_grants(subject->request, why);
  struct arena *arena = plan->arena;
  struct grant *grant = &done->grant;
  if (!bare || !read_wish(arena, wish, grant, why) ||
      (grant_is_path(grant) && !settle_path(plan, bare, wish, grant, why))) {
    return false;
  }
  const char *label = grant_label(arena, grant), *met = grant_is_met(bare, grant);
  if (grant_is_path(grant) && !text_equal(path_simplify(arena, wish->text), grant->target)) {
    label = text_format(arena, "%s leads to %s, which", wish->text, label);
  }
  done->live = true;
  if (met && !wish->always) { /* the project's other sandboxes may well be stricter */
    bool shared = grant->kind == GRANT_PUBLISH && bare->net.mode == NET_OPEN;
    done->text = text_format(arena, "%s is %s already (%s).", label, effects[shared ? GRANT_HOST : grant->kind], met);
    return true;
  }
  if (!try_out(subject, bare, grant, why)) {
    return false;
  }
  if (grant->kind == GRANT_PUBLISH && is_open(plan->host) && !grant_is_met(plan, grant) &&
      port_is_taken(port_parse(grant->target))) {
    return fail_errno(why, "the host cannot listen on it");
  }
  if (!(done->changed = grant_save(plan->host, grant, why))) {
    return false;
  }
  done->text = text_format(arena, "%s is %s %s.", label, effects[grant->kind], lifetime(plan, grant->scope));
  deliver(plan, evaluator, done);
  if (grant->kind == GRANT_SSH && policy_denies_pushing(plan->policy)) {
    say(arena, done, "For git push, also take \"git-remote\" and \"remote-shell\" out of policy.commands.deny.");
  }
  return true;
}

/* Only what exists can be granted, and git takes an empty directory for a new worktree. */
static bool make_sibling(const struct plan *plan, const struct wish *wish) {
  struct walk walk =
      *wish->text == '/' && !wish->publish && !wish->ssh ? walk_path(plan->host, wish->text) : (struct walk){0};
  bool is_sibling = walk.node && !walk.error && walk.node->kind == NODE_MISSING && *walk.node->name != '.' &&
                    text_equal(walk.node->parent->path, path_parent(plan->arena, plan->workspace->path)) &&
                    !plantable_link(plan, &walk);
  bool made = is_sibling && !wish->read_only && !wish->offered && repository_around(plan->host, plan->workspace).own &&
              mkdir(walk.node->path, 0777) == 0;
  if (made) {
    walk_forget(plan->host);
  }
  return made;
}

bool allow_grant(const struct subject *subject, const struct evaluator *evaluator, const struct wish *wish,
                 struct allowance *done, struct failure *why) {
  *done = (struct allowance){0};
  const struct plan *plan = subject->request->plan;
  bool made = make_sibling(plan, wish);
  if (!grant_wish(subject, evaluator, wish, done, why)) {
    (void)(made && rmdir(wish->text)); /* if it stays, it is empty */
    return fail(why, "Cannot grant %s%s: %s", wish->publish ? "port " : "", wish->text, why->message);
  }
  if (made) {
    say(plan->arena, done, "It did not exist, and is an empty directory now.");
  }
  return true;
}

/* A path goes by its name as well as by where it leads, since a link may have taken its place. */
static bool is_meant(struct host *host, const struct grant *wanted, const struct grant *grant) {
  if (!grant_is_path(wanted)) {
    return wanted->kind == grant->kind && text_equal(wanted->target, grant->target);
  }
  return text_equal(path_simplify(host->arena, wanted->target), grant->target) ||
         text_equal(walk_path(host, wanted->target).node->path, grant->target);
}

bool allow_revoke(const struct subject *subject, const struct wish *wish, struct allowance *done, struct failure *why) {
  const struct plan *plan = subject->request->plan;
  struct arena *arena = plan->arena;
  struct grant wanted;
  enum grant_scope widest = SCOPE_SANDBOX;
  *done = (struct allowance){.live = true};
  if (!read_wish(arena, wish, &wanted, why)) {
    return fail(why, "Cannot take back %s: %s", wish->text, why->message);
  }
  struct host *now = host_decode(arena, host_encode(plan->host), plan->host->program, why); /* sees the files afresh */
  if (!now) {
    return false;
  }
  struct grants grants = grants_read(now);
  list_each(grant, &grants) {
    if (is_meant(plan->host, &wanted, grant)) {
      if (!grant_remove(plan->host, grant, why)) {
        return false;
      }
      widest = grant->scope < widest ? grant->scope : widest;
      done->grant = *grant;
      done->changed = true;
    }
  }
  if (!done->changed) {
    return true;
  }
  done->grant.scope = widest;
  done->text = text_format(arena, "%s is no longer granted to %s.", grant_label(arena, &done->grant),
                           widest == SCOPE_PROJECT ? text_format(arena, "the project %s", plan->workspace->path)
                                                   : text_format(arena, "the sandbox %s", plan->host->name));
  struct strings names = concerned(plan, done);
  list_each(name, &names) {
    if (!refresh(plan->host, *name, &(struct failure){0})) {
      done->live = false;
      say(arena, done,
          text_format(arena, "Jobs in %s are stopped, and an agent or a call there keeps it until it ends.", *name));
    }
  }
  return true;
}
