#include "feature/stage/commits.h"

#include "base/lookup.h"
#include "base/path.h"
#include "host/git_index.h"

#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

static const char list_name[] = "dropped", header[] = "flemma-sandbox dropped 1", index_suffix[] = ".git/index";

struct dropped {
  const char *path;
  struct version staged;     /* as it was before */
  unsigned long long object; /* how its name in the staged index starts */
};

struct dropped_list {
  struct dropped *items;
  size_t count, capacity;
};

/* What one staged index changes. The names are relative to the workspace. */
struct commit {
  struct change *index;
  struct index_entries entries;
  struct lookup lookup;
};

struct commits {
  struct commit *items;
  size_t count, capacity;
};

static struct commits find_commits(const struct changes *changes) {
  struct stage *stage = changes->stage;
  struct commits commits = {0};
  list_each(change, changes) {
    if (!change->fold || !text_ends_with(change->path, index_suffix) || change->item->staged.form != FORM_FILE ||
        !text_equal(change->path + strlen(change->fold), "/index")) {
      continue;
    }
    struct buffer real = {.arena = stage->arena}, staged = real;
    /* An index that is missing or cannot be read holds nothing. */
    (void)spot_read(tree_spot(&stage->real, change->path), FORM_FILE, LARGEST_GIT_INDEX, &real);
    (void)spot_read(tree_spot(&stage->upper, change->path), FORM_FILE, LARGEST_GIT_INDEX, &staged);
    struct commit commit = {change, git_index_changes(&real, &staged)};
    int top = (int)(strlen(change->path) - strlen(index_suffix));
    list_each(entry, &commit.entries) {
      entry->name = text_format(stage->arena, "%.*s%s", top, change->path, entry->name);
    }
    list_push(stage->arena, &commits, commit);
  }
  return commits;
}

static const struct index_entry *entry_for(struct arena *arena, struct commit *commit, const char *path) {
  return lookup_find(arena, &commit->lookup, &commit->entries, path);
}

static unsigned long long object_of(const struct index_entry *entry) {
  unsigned long long start = 0;
  memcpy(&start, entry->object, sizeof start);
  return start;
}

static struct dropped_list load(const struct stage *stage) {
  struct dropped_list list = {0};
  struct buffer text = {.arena = stage->arena};
  bool read = file_read(stage_file(stage, list_name), SIZE_MAX, &text) && text_equal(buffer_text(&text), header);
  for (size_t at = sizeof header; read && at < text.length; at += strlen(text.bytes + at) + 1) {
    struct dropped dropped = {0};
    char *end = NULL;
    const char *rest = version_read(text.bytes + at, &dropped.staged);
    dropped.object = rest ? strtoull(rest, &end, 16) : 0;
    if (rest && *end == ' ' && path_is_plain(end + 1)) {
      dropped.path = end + 1;
      list_push(stage->arena, &list, dropped);
    }
  }
  return list;
}

static bool save(const struct stage *stage, const struct dropped_list *list) {
  struct buffer text = {.arena = stage->arena};
  buffer_append(&text, header, sizeof header);
  list_each(dropped, list) {
    const char *rest = text_format(stage->arena, "%llx %s", dropped->object, dropped->path);
    version_write(&text, &dropped->staged);
    buffer_append(&text, rest, strlen(rest) + 1);
  }
  return file_replace(stage->arena, stage_file(stage, list_name), text.bytes, text.length);
}

/* As a staged command sees it. */
static struct version in_view(const struct changes *changes, const char *path) {
  struct spot spot = tree_spot(changes_item(changes, path) ? &changes->stage->upper : &changes->stage->real, path);
  return spot_sum(spot, spot_look(spot));
}

static const char *some_of(struct arena *arena, const struct strings *paths) {
  return paths->count == 1 ? paths->items[0] : text_format(arena, "%s and %zu more", paths->items[0], paths->count - 1);
}

void commits_note_dropped(const struct changes *changes) {
  struct stage *stage = changes->stage;
  struct commits commits = find_commits(changes);
  list_each(commit, &commits) {
    struct dropped_list list = load(stage);
    struct strings paths = {0};
    list_each(change, changes) {
      const struct index_entry *entry = change->selected ? entry_for(stage->arena, commit, change->path) : NULL;
      if (entry && !commit->index->selected) {
        list_push(stage->arena, &list,
                  (struct dropped){change->path, in_view(changes, change->path), object_of(entry)});
        list_push(stage->arena, &paths, change->path);
      }
    }
    if (paths.count > 0) { /* a full disk must not keep us from discarding */
      list_push(stage->arena, &stage->notes,
                text_format(stage->arena, "the staged %s still has what you dropped from %s%s", commit->index->fold,
                            some_of(stage->arena, &paths), save(stage, &list) ? ", so it will be held back" : ""));
    }
  }
}

void commits_warn(struct changes *changes) {
  struct stage *stage = changes->stage;
  struct dropped_list all = load(stage), missing = {0};
  list_each(dropped, &all) {
    struct version now = in_view(changes, dropped->path);
    if (!versions_equal(&now, &dropped->staged)) {
      list_push(stage->arena, &missing, *dropped);
    }
  }
  if (stage->held && missing.count < all.count) {
    (void)save(stage, &missing); /* or the next time */
  }
  struct commits commits = missing.count > 0 ? find_commits(changes) : (struct commits){0};
  list_each(commit, &commits) {
    struct strings paths = {0};
    struct lookup seen = {0};
    list_each(dropped, &missing) {
      const struct index_entry *entry = entry_for(stage->arena, commit, dropped->path);
      if (entry && object_of(entry) == dropped->object && !lookup_find(stage->arena, &seen, &paths, dropped->path)) {
        list_push(stage->arena, &paths, dropped->path);
      }
    }
    if (paths.count > 0) {
      commit->index->warning =
          text_format(stage->arena, "still has what you dropped from %s", some_of(stage->arena, &paths));
    }
  }
}

struct strings commits_ahead(const struct changes *changes) {
  struct strings remarks = {0};
  struct stage *stage = changes->stage;
  struct commits commits = find_commits(changes);
  list_each(commit, &commits) {
    struct strings paths = {0};
    list_each(change, changes) {
      if (change_is_chosen(commit->index) && !change_is_chosen(change) &&
          entry_for(stage->arena, commit, change->path)) {
        list_push(stage->arena, &paths, change->path);
      }
    }
    if (paths.count > 0) {
      list_push(stage->arena, &remarks,
                text_format(
                    stage->arena,
                    "%s has the changes to %s, which are still staged; discarding those will not take them out of git",
                    commit->index->fold, some_of(stage->arena, &paths)));
    }
  }
  return remarks;
}

void commits_forget(const struct stage *stage) {
  (void)unlinkat(stage->directory, list_name, 0); /* what stays can only hold a commit back */
}
