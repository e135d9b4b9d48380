#include "backend/ssh_config.h"

#include "base/path.h"
#include "os/file.h"

#include <fnmatch.h>
#include <strings.h>
#include <unistd.h>

enum { LARGEST_FILE = 1 << 20, DEEPEST_INCLUDE = 4, MOST_FILES = 64 };

struct search {
  const struct plan *plan;
  struct setup *setup;
  struct strings seen;
  const char *base; /* of relative includes */
};

static void visit(struct search *self, const char *path, bool owner_checked, int depth);

static void visit_pattern(struct search *self, const char *pattern, int depth) {
  struct arena *arena = self->plan->arena;
  const char *beneath_home = text_after(pattern, "~/");
  pattern =
      path_anchor(arena, beneath_home ? self->plan->home->path : self->base, beneath_home ? beneath_home : pattern);
  const char *parent = path_parent(arena, pattern), *name = path_name(pattern);
  struct directory entries = {0};
  if (!strpbrk(name, "*?[")) {
    visit(self, pattern, true, depth + 1);
  } else if (node_list(self->plan->host, walk_path(self->plan->host, parent).node, &entries)) {
    list_each(entry, &entries) {
      if (fnmatch(name, entry->name, FNM_PERIOD) == 0) {
        visit(self, path_join(arena, parent, entry->name), true, depth + 1);
      }
    }
  }
}

static void visit_includes(struct search *self, const char *text, int depth) {
  static const char separators[] = " \t\r=\"";
  for (const char *at = text; *(at += strspn(at, " \t\r\n")); at += strcspn(at, "\n")) {
    if (strncasecmp(at, "include", 7) != 0) {
      continue;
    }
    for (at += 7; *(at += strspn(at, separators)) && *at != '\n' && *at != '#';) {
      size_t length = strcspn(at, " \t\r\"\n");
      visit_pattern(self, text_slice(self->plan->arena, at, length), depth);
      at += length;
    }
  }
}

static void visit(struct search *self, const char *path, bool owner_checked, int depth) {
  const struct plan *plan = self->plan;
  const struct node *file = walk_path(plan->host, path).node;
  struct buffer contents = {.arena = plan->arena};
  if (file->kind != NODE_FILE || depth > DEEPEST_INCLUDE || self->seen.count >= MOST_FILES ||
      strings_contain(&self->seen, file->path)) {
    return;
  }
  list_push(plan->arena, &self->seen, file->path);
  enum access access = plan_region(plan, file)->access;
  if ((access == ACCESS_READ || access == ACCESS_WRITE) && node_read(file, LARGEST_FILE, &contents)) {
    if (owner_checked && node_stat(file)->owner == 0) {
      /* Failing here loses nothing but ssh's goodwill, and ssh then says so itself. */
      (void)setup_replace_file(self->setup, file->path, buffer_text(&contents), &(struct failure){0});
    }
    visit_includes(self, buffer_text(&contents), depth);
  }
}

void ssh_config_rebind(struct setup *setup) {
  const struct plan *plan = setup->plan;
  if (geteuid() == 0) {
    return;
  }
  struct search self = {.plan = plan, .setup = setup, .base = "/etc/ssh"};
  visit(&self, "/etc/ssh/ssh_config", false, 0);
  self.base = path_join(plan->arena, plan->home->path, ".ssh");
  visit(&self, path_join(plan->arena, self.base, "config"), true, 0);
}
