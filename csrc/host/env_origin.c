#include "host/env_origin.h"

#include "base/digest.h"
#include "base/lookup.h"
#include "base/path.h"
#include "host/env_record.h"
#include "host/repository.h"
#include "policy/secrets.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

enum { LARGEST_NOTE = 256, LARGEST_FILE = 256 << 10 };

#define HEADER "flemma-sandbox env-origin 1\n"

static const char saved[] = HEADER "saved";

static const char *note_path(struct host *host, const char *path) {
  return env_state_path(host, "origin", path);
}

/* No program can set a change time. */
static const char *commands_note(struct arena *arena, const struct stamp *stamp) {
  return text_format(arena, HEADER "command %lld %lld %lld", stamp->inode, stamp->size, stamp->changed);
}

static void write_note(struct host *host, const char *path, const char *text) {
  (void)file_replace(host->arena, note_path(host, path), text, strlen(text)); /* without a note the file is hidden */
}

bool env_is_commands(struct host *host, const struct node *file) {
  struct buffer text = {.arena = host->arena};
  return node_read(walk_path(host, note_path(host, file->path)).node, LARGEST_NOTE, &text) &&
         text_equal(buffer_text(&text), commands_note(host->arena, &node_stat(file)->stamp));
}

void env_note_command(struct host *host, const char *path, const struct stamp *stamp) {
  const char *note = commands_note(host->arena, stamp);
  if (!text_equal(note, file_text(host->arena, note_path(host, path), LARGEST_NOTE, ""))) {
    write_note(host, path, note);
  }
}

void env_note_save(struct host *host, const char *path) {
  char real[PATH_MAX];
  if (file_name_is_env(path_name(path)) && realpath(path, real)) {
    write_note(host, real, saved);
    env_record_add_name(host, real);
  }
}

long long env_saved_at(struct host *host, const char *path) {
  const char *note = note_path(host, path);
  struct stat info;
  return text_equal(file_text(host->arena, note, LARGEST_NOTE, ""), saved) && lstat(note, &info) == 0
             ? stamp_of(&info).changed
             : 0;
}

void env_note_hidden(struct host *host, const char *path, bool hidden) {
  const char *note = env_state_path(host, "hidden", path);
  (void)(hidden ? file_replace(host->arena, note, HEADER, strlen(HEADER)) : unlink(note)); /* the record has it too */
}

bool env_was_hidden(struct host *host, const char *path) {
  return access(env_state_path(host, "hidden", path), F_OK) == 0;
}

struct index_entries env_tracked(struct host *host, const struct nodes *files) {
  struct index_entries tracked = {0};
  struct nodes read = {0};
  list_each(file, files) {
    struct repository repository = repository_around(host, (*file)->parent);
    const struct node *top = repository.worktree;
    if (!repository.own || nodes_contain(&read, top)) {
      continue;
    }
    list_push(host->arena, &read, top);
    struct strings names = {0};
    list_each(other, files) {
      strings_add(host->arena, &names, node_contains(top, *other) ? (*other)->path + top->length + 1 : NULL);
    }
    struct index_entries entries = git_index_of(host, repository.own, &names);
    list_each(entry, &entries) {
      if (entry->modified || !entry->extended) {
        entry->name = path_join(host->arena, top->path, entry->name);
        list_push(host->arena, &tracked, *entry);
      }
    }
  }
  return tracked;
}

const char *env_own_lines(struct arena *arena, const char *path) {
  struct buffer contents = {.arena = arena};
  if (!file_read(path, LARGEST_FILE, &contents) || strlen(buffer_text(&contents)) < contents.length) {
    return NULL;
  }
  struct strings beside = directory_paths(arena, path_parent(arena, path), "", ""), known = {0}, own = {0};
  list_each(other, &beside) {
    if (file_name_is_like_env(path_name(*other)) && !file_name_is_env(path_name(*other))) {
      strings_extend(arena, &known, text_split(arena, file_text(arena, *other, LARGEST_FILE, ""), '\n').items);
    }
  }
  struct lookup lookup = {0};
  struct strings lines = text_split(arena, buffer_text(&contents), '\n');
  list_each(line, &lines) {
    strings_add(arena, &own, **line && !lookup_find(arena, &lookup, &known, *line) ? *line : NULL);
  }
  return strings_join(arena, &own, "\n");
}

bool env_is_in_git(struct arena *arena, const struct index_entry *entry) {
  struct buffer contents = {.arena = arena};
  const char *own = env_own_lines(arena, entry->name);
  return own && *own && file_read(entry->name, LARGEST_FILE, &contents) &&
         is_git_blob(entry->object, buffer_text(&contents), contents.length);
}
