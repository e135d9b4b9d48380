/* `restore`: listing what has been set aside, and bringing it back. */
#include "app/invocation.h"

#include "base/path.h"
#include "feature/aside/finish.h"
#include "feature/aside/homes.h"
#include "feature/aside/linked_worktrees.h"
#include "feature/aside/page.h"
#include "feature/aside/store.h"
#include "report/page.h"

#include <limits.h>
#include <stdint.h>
#include <stdlib.h>

/* What it names is usually missing, so only its directory can be resolved. */
static const char *canonical(const struct invocation *invocation, const char *operand) {
  struct arena *arena = invocation->arena;
  const char *path = invocation_path(invocation, operand), *rest = "";
  char real[PATH_MAX];
  for (path = path ? path_simplify(arena, path) : NULL; path; path = path_parent(arena, path)) {
    if ((*rest || !path[1]) && realpath(path, real)) {
      return path_simplify(arena, text_format(arena, "%s%s", real, rest));
    }
    rest = text_format(arena, "/%s%s", path_name(path), rest);
  }
  return NULL;
}

static bool is_id(const char *operand) {
  return *operand && !operand[strspn(operand, "0123456789")];
}

/* A number is an id. A path stands for the newest version of each thing at or beneath it. */
static const struct value *select_records(const struct invocation *invocation, const struct value *records,
                                          const char *operand) {
  struct value *selected = value_list(invocation->arena);
  struct strings paths = {0};
  const char *wanted = is_id(operand) || !*operand ? NULL : canonical(invocation, operand);
  for (size_t i = records->count; i-- > 0;) {
    const struct value *record = records->items[i].value;
    const char *path = value_get_string(record, "path");
    if (is_id(operand) ? value_get_number(record, "id") == strtod(operand, NULL)
                       : wanted && path_contains(wanted, path) && !strings_contain(&paths, path)) {
      list_push(invocation->arena, &paths, path);
      value_append(invocation->arena, selected, record);
    }
  }
  return selected;
}

static const struct value *describe(struct arena *arena, const struct value *record) {
  struct value *shown = value_map(arena);
  for (const char *const *key = WORDS("id", "time", "path", "workspace", "rule", "what", "kept"); *key; key++) {
    value_set(arena, shown, *key, value_get(record, *key));
  }
  return shown;
}

static int restore(const struct invocation *invocation, struct host *host, const char *operand, struct value *done) {
  struct arena *arena = invocation->arena;
  const char *path = *operand && !is_id(operand) ? canonical(invocation, operand) : NULL;
  struct failure why;
  if (path && !homes_copy_open(host, path, &why)) {
    return complain(arena, EXIT_FAILURE, why.message);
  }
  const struct value *selected = select_records(invocation, store_list(host, 0), operand);
  int status = EXIT_SUCCESS;
  if (selected->count == 0) {
    return complain(
        arena, EXIT_FAILURE,
        text_format(arena, "nothing is set aside as \"%s\"; flemma-sandbox restore lists what is", operand));
  }
  list_each(record, selected) {
    if (store_restore(host, record->value, &why)) {
      worktrees_unlock(host, value_get_string(record->value, "workspace"), value_get_string(record->value, "path"));
      value_append(arena, done, describe(arena, record->value));
    } else {
      status = complain(arena, EXIT_FAILURE, why.message);
    }
  }
  return status;
}

static int command_restore(struct invocation *invocation) {
  struct arena *arena = invocation->arena;
  struct host *host = host_new(arena, "/", invocation->program);
  struct value *shown = value_list(arena);
  int status = EXIT_SUCCESS;
  bool lists = invocation->operands.count == 0;
  (void)finish_abandoned(host);
  homes_recover(host);
  list_each(operand, &invocation->operands) {
    status = restore(invocation, host, *operand, shown) == EXIT_SUCCESS ? status : EXIT_FAILURE;
  }
  const struct value *records = lists ? store_list(host, 0) : value_list(arena);
  list_each(record, records) {
    value_append(arena, shown, describe(arena, record->value));
  }
  if (invocation->json.count > 0) {
    return print_json(arena, shown, status);
  }
  struct page page = page_new(arena);
  list_each(record, shown) {
    page_line(&page, {"Restored ", NULL}, {value_get_string(record->value, "path"), NULL});
  }
  return print(page_text(arena, lists ? aside_page(arena, shown) : page.lines), status);
}

static const struct command commands[] = {{"restore", "[ID|PATH...]",
                                           "Bring back what was set aside; with no argument, list it", OPTIONS_REPORT,
                                           0, SIZE_MAX - 1, command_restore},
                                          {0}};

const struct feature_commands aside_commands = {commands};
