#include "feature/history/ledger.h"

#include "base/digest.h"
#include "base/path.h"
#include "os/descriptor.h"

#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { LARGEST_INDEX = 16 << 20, LARGEST_CAUSE = 1 << 20, NOT_CONFINED = 'u', CONFINED = 'c' };
static const long long heartbeat_slack = 3000000000, clock_slack = 20000000;

bool author_is_stepping(const struct author *author) {
  return author->steps_from >= 0 && clock_milliseconds() >= author->steps_from;
}

struct author *ledger_author(const struct ledger *self) {
  for (struct author *author = self->authors; author; author = author->next) {
    if (!author_is_stepping(author)) {
      return author;
    }
  }
  return self->authors;
}

bool ledger_note_author(struct ledger *self, struct failure *why) {
  cleanup_arena struct arena scratch = arena_scratch(self->arena);
  const struct author *author = ledger_author(self);
  const char *text =
      author ? text_format(&scratch, "%c%s", author->confined ? CONFINED : NOT_CONFINED, author->cause) : "";
  return pwrite(self->running, text, strlen(text) + 1, 0) == (ssize_t)strlen(text) + 1 ||
         fail_errno(why, "cannot write the history in %s", self->store.path);
}

bool ledger_recover(struct ledger *self, const struct terms *terms, struct failure *why) {
  cleanup_arena struct arena scratch = arena_scratch(self->arena);
  struct buffer text = {.arena = &scratch};
  struct stat info;
  if (fstat(self->running, &info) != 0 || !file_read_from(self->running, LARGEST_CAUSE, &text)) {
    return fail_errno(why, "cannot read the history in %s", self->store.path);
  }
  if (!*buffer_text(&text)) {
    return true;
  }
  struct author ghost = {.terms.arena = arena_scratch(self->arena),
                         .cause = text.bytes + 1,
                         .confined = *text.bytes != NOT_CONFINED,
                         .steps_from = -1};
  long long alive = info.st_mtim.tv_sec * 1000000000LL + info.st_mtim.tv_nsec;
  bool done = ledger_cut(self, (struct cut){terms, &ghost, .until = alive + heartbeat_slack}, why);
  arena_release(&ghost.terms.arena);
  return done;
}

/* `git status` rewrites the index, which is no change to anybody. */
static bool is_refreshed_index(const struct ledger *self, const struct delta *delta) {
  cleanup_arena struct arena scratch = arena_scratch(self->arena);
  struct buffer old = {.arena = &scratch}, new = {.arena = &scratch};
  return is_git_index(delta->path) && delta->old.content &&
         delta->new.content &&MAX(delta->old.size, delta->new.size) <=
             LARGEST_INDEX &&pack_read(&self->store.pack, &delta->old, &old) &&
         pack_read(&self->store.pack, &delta->new, &new) && git_index_same_meaning(&old, &new);
}

/* A grant may have come since, so a deletion still counts. */
static bool is_masked_edit(const struct author *author, const struct delta *delta) {
  return delta->old.content && delta->new.content &&strings_contain(&author->terms.masked, delta->path);
}

static bool is_authors(const struct ledger *self, const struct cut *cut, const struct finding *finding) {
  return cut->author && !finding->incidental && !(cut->until && finding->changed > cut->until) &&
         !(cut->saved && text_equal(cut->saved, finding->delta.path)) &&
         !is_masked_edit(cut->author, &finding->delta) && !is_refreshed_index(self, &finding->delta);
}

/* The oldest version that stays is kept whole, and each later one as what it added. */
static uint64_t weight_of(const struct finding *finding) {
  const struct kept *old = &finding->delta.old, *new = &finding->delta.new;
  uint64_t with = old->size + finding->stored, without = new->content ? new->size : 0;
  return old->content && old->content != new->content &&with > without ? with - without : 0;
}

static bool write_records(struct ledger *self, const struct cut *cut, struct scan *scan, struct failure *why) {
  struct author *author = cut->author;
  struct store *store = &self->store;
  struct buffer bodies[] = {{.arena = scan->arena}, {.arena = scan->arena}};
  struct log_record both[] = {{-(long)store->tally.outside - 1, (uint64_t)time(NULL), "{}", true},
                              {0, (uint64_t)time(NULL), author ? author->cause : "", cut->finishes,
                               self->authors && (self->authors->next || self->authors != author)}};
  list_each(finding, scan) {
    if (finding->empty) {
      continue;
    }
    bool own = is_authors(self, cut, finding);
    struct kept *old = &finding->delta.old, *new = &finding->delta.new;
    if (own) {
      new->by_command = author->confined &&new->form != FORM_ABSENT;
      summary_add(&author->terms.arena, &author->summary, &finding->delta);
    } else if (finding->incidental) { /* a command may have made what could not be seen */
      new->by_command = old->by_command || old->form == FORM_UNKNOWN;
    }
    if (finding->node) {
      finding->node->kept.by_command = new->by_command;
    }
    delta_write(&bodies[own], &finding->delta);
    both[own].weight += weight_of(finding);
    store->drift++;
  }
  if (bodies[1].length > 0 && !author->entry) {
    author->entry = author->last_entry = (long)store->tally.entries + 1;
    author->entry_count++;
  }
  both[1].number = author ? author->entry : 0;
  struct log_records records = {0};
  for (size_t i = 0; i < COUNT_OF(both); i++) {
    both[i].body = cursor_over(buffer_text(&bodies[i]), bodies[i].length);
    if (bodies[i].length > 0 || (i == 1 && cut->finishes && both[i].number)) {
      list_push(scan->arena, &records, both[i]);
    }
  }
  return store_append(store, &records, why);
}

static void mark_gap(void *unused, struct catalog_node *node) {
  (void)unused;
  if (node->kept.gap) {
    catalog_mark_stale(node);
  }
}

/* What one call may write is kept, although it is hidden from another. */
static struct coverage coverage_for_all(const struct ledger *self, struct arena *arena, const struct terms *terms) {
  struct coverage coverage = terms->coverage;
  coverage.hidden = (struct strings){0};
  list_each(path, &terms->coverage.hidden) {
    bool from_all = true;
    for (const struct author *author = self->authors; author && from_all; author = author->next) {
      from_all = coverage_hides(&author->terms.coverage, *path);
    }
    if (from_all) {
      list_push(arena, &coverage.hidden, *path);
    }
  }
  return coverage;
}

static void reconsider_gaps(struct ledger *self, const struct coverage *coverage) {
  struct sha256 hash = sha256_start();
  sha256_add(&hash, &coverage->size, sizeof coverage->size);
  list_each(path, &coverage->hidden) {
    sha256_add(&hash, *path, strlen(*path) + 1);
  }
  uint64_t settings = sha256_finish(&hash);
  if (settings != self->settings || (self->index_changed && self->gaps.count > 0)) {
    catalog_each(self->store.catalog.root, mark_gap, NULL);
  }
  self->settings = settings;
  self->index_changed = false;
}

/* A directory that was not covered may have been moved into view. Its files are new to us but older than the last scan,
 * and copies of nothing that we have. They are not the command's work, so no undo deletes them. */
static void spare_what_came_into_view(const struct ledger *self, const struct scan *scan) {
  long gone = 0;
  list_each(finding, scan) {
    const struct kept *old = &finding->delta.old, *new = &finding->delta.new;
    gone += (kept_is_directory(old) && old->gap) - (kept_is_directory(new) && new->gap);
  }
  list_each(finding, scan) {
    if (gone > 0 && finding->delta.old.form == FORM_ABSENT && kept_is_file(&finding->delta.new) &&
        finding->changed < self->looked - clock_slack && (finding->stored > 0 || finding->delta.new.size == 0)) {
      finding->delta.old.form = FORM_UNKNOWN;
      finding->incidental = true;
    }
  }
}

/* Sets `again` if more has to be looked at. */
static bool cut_once(struct ledger *self, const struct cut *cut, bool *again, struct failure *why) {
  cleanup_arena struct arena scratch = arena_scratch(self->arena);
  struct coverage coverage = coverage_for_all(self, &scratch, cut->terms);
  cleanup_scan struct scan scan = {&scratch, &self->store, &self->watches, &coverage, self->progress, self->context};
  bool first = !self->store.catalogued, swept = first || self->store.catalog.root->stale;
  reconsider_gaps(self, &coverage);
  if (!scan_run(&scan, why)) {
    return false;
  }
  spare_what_came_into_view(self, &scan);
  self->looked = scan.began;
  list_each(finding, &scan) {
    self->gaps_known &= finding->empty || (!finding->delta.old.gap && !finding->delta.new.gap);
    self->landmarks_known &=
        self->gaps_known && !(finding->delta.old.form != finding->delta.new.form &&is_landmark(finding->delta.path));
    self->index_changed |= !finding->empty && is_git_index(finding->delta.path);
    if (finding->node && finding->delta.new.gap == GAP_EXCLUDED && !first) {
      finding->node->named = true; /* tools make such directories all the time */
    }
  }
  if (scan.linked && !swept) {
    catalog_mark_stale(self->store.catalog.root);
  }
  *again = !swept && (scan.linked || (self->index_changed && self->gaps.count > 0)); /* git may track one now */
  return first ? store_save_catalog(&self->store, why) : write_records(self, cut, &scan, why);
}

bool ledger_cut(struct ledger *self, struct cut cut, struct failure *why) {
  bool again = false;
  if (!cut_once(self, &cut, &again, why) || (again && !cut_once(self, &cut, &again, why))) {
    return false;
  }
  if (cut.author && !cut.saved && author_is_stepping(cut.author)) {
    cut.author->entry = 0;
  }
  return true;
}

static void gather_gap(void *context, struct catalog_node *node) {
  struct ledger *self = context;
  if (node->kept.gap && node->kept.gap != GAP_HIDDEN) {
    list_push(&self->gaps_arena, &self->gaps, catalog_path(&self->gaps_arena, node));
  }
}

const char *ledger_name_gaps(struct ledger *self, struct arena *arena, const struct coverage *coverage, bool again) {
  struct names names[GAP_COUNT] = {0};
  struct strings parts = {0};
  bool news = !self->gaps_known;
  if (news) {
    arena_release(&self->gaps_arena);
    self->gaps = (struct strings){0};
    catalog_each(self->store.catalog.root, gather_gap, self);
    self->gaps_known = true;
  }
  for (size_t i = 0; (news || again) && i < self->gaps.count; i++) {
    struct catalog_node *node = catalog_find(&self->store.catalog, self->gaps.items[i]);
    if (node && (!node->named || (again && node->kept.gap != GAP_EXCLUDED))) {
      names_add(arena, &names[node->kept.gap], self->gaps.items[i], kept_is_directory(&node->kept) ? "/" : "");
      self->store.drift += node->named ? 0 : DRIFT_THAT_MATTERS;
      node->named = true;
    }
  }
  for (enum gap gap = GAP_COUNT; gap-- > GAP_EXCLUDED;) {
    if (names[gap].count > 0) {
      list_push(arena, &parts, text_format(arena, "%s (%s)", names_text(arena, &names[gap], "paths"), gap_reason(gap)));
    }
  }
  struct catalog_node *root = self->store.catalog.root;
  if (*coverage->index && !path_contains(coverage->workspace, coverage->index) && !root->named) {
    list_push(arena, &parts, "git's branches, commits and index, which are outside this directory");
    self->store.drift += DRIFT_THAT_MATTERS;
    root->named = true;
  }
  return parts.count > 0 ? text_format(arena, "undo does not cover %s", strings_join(arena, &parts, ", nor ")) : "";
}

struct landmark_paths ledger_landmarks(struct ledger *self, struct arena *arena, const char *workspace) {
  struct landmark_paths found = {0};
  if (!self->landmarks_known) {
    arena_release(&self->landmarks_arena);
    self->landmarks = landmarks_find(&self->landmarks_arena, &self->store.catalog);
    self->landmarks_known = true;
  }
  strings_extend(arena, &found.marked, self->landmarks.marked.items);
  strings_extend(arena, &found.unknown, self->landmarks.unknown.items);
  (void)watches_drain(&self->watches);
  landmarks_add_heard(arena, &self->store.catalog, workspace, &found);
  return found;
}

static size_t count_files(const struct catalog_node *directory, size_t enough) {
  size_t count = 0;
  for (uint32_t i = 0; i < directory->count && count < enough; i++) {
    const struct catalog_node *child = directory->children[i];
    count += text_equal(child->name, ".git") ? 0 : kept_is_file(&child->kept) + count_files(child, enough - count);
  }
  return count;
}

size_t ledger_count_files(const struct ledger *self, size_t enough) {
  return count_files(self->store.catalog.root, enough);
}
