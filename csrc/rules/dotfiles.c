/* The harmless dotfiles that hardened shows, besides those in its ro_paths. */
#include "rules/rules.h"

#include "base/path.h"
#include "rules/dotfile_secrets.h"
#include "rules/installation.h"
#include "rules/private_files.h"
#include "rules/reveal.h"
#include "rules/tool_table.h"

static const char reason[] = "your dotfiles";

static const struct {
  const char *entry;
  text_filter *filter;
} with_secrets[] = {
    {"${CURL_HOME:-~}/.curlrc", without_login_options},
    {"${XDG_CONFIG_HOME:-~/.config}/curlrc", without_login_options},
    {"${XDG_CONFIG_HOME:-~/.config}/.curlrc", without_login_options},
    {"${WGETRC:-~/.wgetrc}", without_login_options},
    {"${XDG_CONFIG_HOME:-~/.config}/fish/fish_variables", without_secret_lines},
};

void add_dotfiles(struct plan *plan) {
  /* People also give that name to their own directory. */
  const char *framework = host_path_variable(plan->host, "ZSH");
  if (framework && walk_path(plan->host, path_join(plan->arena, framework, "oh-my-zsh.sh")).node->kind == NODE_FILE) {
    reveal_directory(plan, framework, reason);
  }
  for (const char *const *entry = dotfile_places; *entry; entry++) {
    const char *path = plan_expand(plan->host, *entry, &(struct failure){0});
    if (path) {
      reveal_directory(plan, path, reason);
      reveal_link_targets(plan, path, reason);
    }
  }
  for (size_t i = 0; i < COUNT_OF(with_secrets); i++) {
    const char *path = plan_expand(plan->host, with_secrets[i].entry, &(struct failure){0});
    if (path) {
      reveal_filtered(plan, path, reason, with_secrets[i].filter);
    }
  }
  add_startup_files(plan);
  words_each(entry, WORDS("${ZSH:-~/.oh-my-zsh}/custom", "~/.oh-my-bash/custom", "~/.bash_it/custom")) {
    const char *path = plan_expand(plan->host, *entry, &(struct failure){0});
    if (path) {
      withhold_private_files(plan, walk_path(plan->host, path).node);
    }
  }
}

void add_dotfile_copies(struct plan *plan, const struct nodes *startup_files) {
  if (!policy_flag(plan->policy, KEY_GUARD_SECRETS) || plan->root.foreign) {
    return;
  }
  list_each(file, startup_files) {
    replace_in_sight(plan, *file, without_sure_secrets);
  }
  for (size_t i = 0; i < COUNT_OF(with_secrets); i++) {
    const char *path = plan_expand(plan->host, with_secrets[i].entry, &(struct failure){0});
    if (path) {
      replace_in_sight(plan, walk_path(plan->host, path).node, with_secrets[i].filter);
    }
  }
}
