#include "backend/setup.h"

#include "backend/mounts.h"
#include "host/conversation.h"
#include "plan/feature.h"

#include <errno.h>
#include <sys/stat.h>

static bool is_wanted(const struct region *region, bool trusted) {
  return region->boundary && region->missing && region->outer &&
         (trusted || (region->access != ACCESS_WRITE && !region->outer->missing));
}

const struct plan *plan_create_missing(const struct plan *plan, bool trusted, struct failure *why) {
  struct region *amended = NULL;
  list_each(file, &plan->substitutes) {
    const struct region *around = region_around(plan, file->path);
    if (around->rule->source && !file->writable) {
      conversation_clear_way(plan->arena, around->rule->source, file->path + around->node->length);
    }
  }
  for (size_t i = 0; i < plan->regions.count; i++) {
    const struct region *region = &plan->regions.items[i];
    if (region->boundary && region->rule->source && !conversation_create(plan->host, region->rule->source, why)) {
      return NULL;
    }
    if (region->boundary && region->outer && region->outer->rule->source) {
      conversation_clear_way(plan->arena, region->outer->rule->source,
                             region->node->path + strlen(region->outer->node->path));
    }
    if (!is_wanted(region, trusted)) {
      continue;
    }
    if (directory_create(region->node->path, 0700)) {
      if (!amended) {
        struct plan *copy = plan_amend(plan);
        amended = plan_amend_regions(copy);
        plan = copy;
      }
      amended[i].missing = false;
    } else if (region->access != ACCESS_WRITE && region->outer->access == ACCESS_WRITE && !region->outer->missing &&
               errno != EROFS) { /* what we cannot create in a writable place, the command might, after a chmod */
      fail_errno(why, "cannot create %s in order to protect it", region->node->path);
      return NULL;
    }
  }
  return plan;
}

bool setup_replace_file(struct setup *setup, const char *path, const char *contents, struct failure *why) {
  const char *copy = host_store_hidden(setup->plan->host, contents, why);
  if (copy && text_after(contents, "#!") && chmod(copy, 0700) != 0) {
    return fail_errno(why, "cannot make %s executable", copy);
  }
  if (copy) {
    list_push(setup->plan->arena, &setup->files, (struct bind){copy, path});
  }
  return copy;
}

static bool prepare_substitute(struct setup *setup, const struct substitute *file, struct failure *why) {
  const struct plan *plan = setup->plan;
  bool covers = setup->choice->builtin->covers;
  if (file->tool && (!file->contents || !covers)) {
    return true; /* feature/settings has seen to it, where there is a supervisor */
  }
  if (file->writable && covers) {
    strings_add(plan->arena, &setup->options, "--file", file->path, file->contents);
  } else if (covers) {
    return setup_replace_file(setup, file->path, file->contents, why);
  }
  return true;
}

static bool prepare_moved_files(struct setup *setup, struct failure *why) {
  const struct plan *plan = setup->plan;
  list_each(file, &plan->moved_files) {
    if (!host_store(plan->host, file->contents, why)) {
      return false;
    }
    if (setup->choice->builtin->without_mounts) {
      strings_add(plan->arena, &setup->options, "--allow", "read", file->path);
    }
    if (file->variable) {
      strings_add(plan->arena, &setup->options, "--set", text_format(plan->arena, "%s=%s", file->variable, file->path));
    }
  }
  return true;
}

/* /tmp is closed in place of a private one, and the conversation's directory stands in for it. */
static bool prepare_tmp(struct setup *setup, struct failure *why) {
  const struct plan *plan = setup->plan;
  bool wanted = !setup->choice->builtin->covers &&
                plan_region(plan, walk_path(plan->host, "/tmp").node)->access == ACCESS_PRIVATE;
  const char *tmp = wanted ? conversation_path(plan->host, "tmp") : NULL;
  if (!tmp || !conversation_create(plan->host, tmp, why)) {
    return !tmp;
  }
  setup->tmp = walk_path(plan->host, tmp).node->path;
  strings_add(plan->arena, &setup->options, "--set",
              text_format(plan->arena, "TMPDIR=%s", conversation_short_name(plan->host, tmp)));
  return true;
}

bool setup_prepare(struct setup *setup, struct failure *why) {
  const struct backend *backend = setup->choice->builtin;
  /* The backend comes first, so that a file of the Plan's or a feature's covers any that it puts in the same place. */
  bool prepared = prepare_tmp(setup, why) && (!backend->prepare || backend->prepare(setup, why));
  list_each(file, &setup->plan->substitutes) {
    prepared = prepared && prepare_substitute(setup, file, why);
  }
  prepared = prepared && (backend->covers || prepare_moved_files(setup, why));
  features_each(feature) {
    prepared = prepared && (!(*feature)->prepare || (*feature)->prepare(setup, why));
  }
  return prepared;
}
