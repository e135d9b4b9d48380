/* filter_passwd: the sandbox knows the system's accounts and the user's own, and cannot list anybody else. */
#include "rules/rules.h"

#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

enum { FIRST_PERSON = 1000, NOBODY = 65534, LARGEST_FILE = 64 << 20 };

/* Other ways to the same list: the daemons that answer for a directory server, and copies. */
static const char *const other_sources[] = {"/run/nscd",       "/run/nslcd",   "/run/systemd/userdb", "/var/lib/sss",
                                            "/var/cache/nscd", "/etc/passwd-", "/etc/group-",         "/etc/subuid",
                                            "/etc/subgid",     "/etc/subuid-", "/etc/subgid-"};

void add_account_masks(struct plan *plan) {
  for (size_t i = 0; i < COUNT_OF(other_sources) && policy_flag(plan->policy, KEY_FILTER_PASSWD); i++) {
    struct walk walk = walk_path(plan->host, other_sources[i]);
    if (!walk.error && walk.node->kind != NODE_MISSING) {
      plan_protect(plan,
                   rule_from(plan, KEY_FILTER_PASSWD, RULE_FIRM, ACCESS_HIDDEN, "a list of other people's accounts"),
                   &walk);
    }
  }
}

static const char *filter_user(struct arena *arena, const char *line) {
  struct strings fields = text_split(arena, line, ':');
  unsigned long id = fields.count == 7 && *fields.items[2] ? strtoul(fields.items[2], NULL, 10) : FIRST_PERSON;
  return (id < FIRST_PERSON || id == NOBODY) && id != getuid() ? line : NULL;
}

static const char *filter_group(struct arena *arena, const char *line) {
  struct strings fields = text_split(arena, line, ':');
  unsigned long id = fields.count == 4 && *fields.items[2] ? strtoul(fields.items[2], NULL, 10) : FIRST_PERSON;
  return (id < FIRST_PERSON || id == NOBODY) && id != getgid() ? text_format(arena, "%s:x:%lu:", fields.items[0], id)
                                                               : NULL;
}

static const char *filter_lookup(struct arena *arena, const char *line) {
  static const char *const databases[] = {"passwd", "group", "shadow", "gshadow", "initgroups", "netgroup", NULL};
  const char *name = text_trimmed(arena, text_slice(arena, line, strcspn(line, ":")));
  return text_index(databases, name) >= 0 ? text_format(arena, "%s: files", name) : line;
}

static void substitute(struct plan *plan, const char *path, const char *(*filter)(struct arena *, const char *),
                       const char *own) {
  const struct node *file = walk_path(plan->host, path).node;
  struct buffer original = {.arena = plan->arena}, filtered = {.arena = plan->arena};
  if (file->kind != NODE_FILE || !access_reaches_host(plan_region(plan, file)->access)) {
    return;
  }
  struct strings lines =
      text_split(plan->arena, node_read(file, LARGEST_FILE, &original) ? buffer_text(&original) : "", '\n');
  list_each(line, &lines) {
    const char *kept = **line ? filter(plan->arena, *line) : NULL;
    buffer_add(&filtered, kept ? text_format(plan->arena, "%s\n", kept) : "");
  }
  buffer_add(&filtered, own);
  list_push(plan->arena, &plan->substitutes, (struct substitute){file->path, buffer_text(&filtered), false});
}

void add_account_files(struct plan *plan) {
  if (!policy_flag(plan->policy, KEY_FILTER_PASSWD)) {
    return;
  }
  plan->relies_on[KEY_FILTER_PASSWD] = true;
  /* Asked for, not copied, since the user's own entry may come from a directory server. */
  const struct passwd *user = getpwuid(getuid());
  substitute(plan, "/etc/passwd", filter_user,
             user ? text_format(plan->arena, "%s:x:%u:%u:%s:%s:%s\n", user->pw_name, user->pw_uid, user->pw_gid,
                                user->pw_gecos, user->pw_dir, user->pw_shell)
                  : "");
  const struct group *group = getgrgid(getgid());
  substitute(plan, "/etc/group", filter_group,
             group ? text_format(plan->arena, "%s:x:%u:\n", group->gr_name, group->gr_gid) : "");
  substitute(plan, "/etc/nsswitch.conf", filter_lookup, "");
}
