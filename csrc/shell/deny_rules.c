#include "shell/deny_rules.h"

#include "base/path.h"
#include "shell/arguments.h"
#include "shell/places.h"

#include <ctype.h>

const char *const deny_categories[] = {"git-remote", "forge",     "api-calls",  "remote-shell", "publish", "cloud",
                                       "containers", "privilege", "filesystem", "pip-install",  NULL};

/* Names beneath github.com and the like, which serve downloads, are not among them. */
static const char api_hosts[] = "anthropic.com api.anthropic.com openai.com api.openai.com openrouter.ai "
                                "generativelanguage.googleapis.com github.com www.github.com api.github.com "
                                "uploads.github.com gist.github.com gitlab.com bitbucket.org api.bitbucket.org";

static struct arguments arguments_of(const struct invocation *call, const char *valued) {
  struct command command = {0};
  list_push(call->arena, &command.words, (struct word){call->name});
  for (const char *const *word = call->words; *word; word++) {
    list_push(call->arena, &command.words, (struct word){*word});
  }
  return arguments_read(call->arena, &command, valued, false);
}

static bool changes_shared_config(const struct invocation *call) {
  struct arguments arguments = arguments_of(call, "-t --type --default --comment");
  const char *first = arguments_operand(&arguments, 1);
  bool reads = arguments_find(&arguments, "-l --list --get --get-all --get-regexp --get-urlmatch") ||
               among("get list", first) ||
               (arguments.operands.count == 2 && strchr(first, '.') &&
                !arguments_find(&arguments, "--unset --unset-all --remove-section"));
  /* git takes any start of a name that is clear. */
  return arguments_find(&arguments, "--gl --glo --glob --globa --global --sy --sys --syst --syste --system") && !reads;
}

/* git fetch starts it with this option, for an older server. */
static bool is_called_directly(const struct invocation *call) {
  return text_index(call->words, "--stateless-rpc") < 0;
}

/* It overwrites and deletes nothing. Git takes abbreviations, so these are the options that may stand. */
static bool is_plain_push(const struct invocation *call) {
  static const char plain[] = "-u --set-upstream -q --quiet -v --verbose -n --dry-run --porcelain --progress "
                              "--no-progress --all --branches --tags --follow-tags --no-follow-tags --atomic --verify "
                              "--no-verify --thin --no-thin -o --push-option --recurse-submodules -4 -6";
  struct arguments arguments = arguments_of(call, "-o --push-option");
  bool is_plain = true;
  list_each(option, &arguments.options) {
    is_plain &= among(plain, option->name);
  }
  list_each(operand, &arguments.operands) {
    is_plain &= *operand->text != '+' && *operand->text != ':';
  }
  return is_plain;
}

static bool serves_git(const struct invocation *call) {
  const char *last = "";
  words_each(word, call->words) {
    last = *word;
  }
  return text_fits_any(last, WORDS("git-upload-pack *", "git-receive-pack *", "git-lfs-*"), 0);
}

static const char *host_of(struct arena *arena, const char *url) {
  const char *scheme = strstr(url, "://"), *start = scheme ? scheme + 3 : url;
  char *host = text_slice(arena, start, strcspn(start, "/?#")), *user = strrchr(host, '@');
  host = user ? user + 1 : host;
  size_t length = strcspn(host, ":");
  length -= length > 0 && host[length - 1] == '.';
  host[length] = '\0';
  for (char *at = host; *at; at++) {
    *at = (char)tolower((unsigned char)*at);
  }
  return host;
}

static bool calls_an_api(const struct invocation *call) {
  struct arguments arguments = arguments_of(call, "-A -H -d -e -o --data --header --referer --output --user-agent");
  const struct argument *url = arguments_find(&arguments, "--url");
  if (url && url->value.text) {
    list_push(call->arena, &arguments.operands, url->value);
  }
  list_each(operand, &arguments.operands) {
    if (among(api_hosts, host_of(call->arena, operand->text))) {
      return true;
    }
  }
  return false;
}

static bool is_top_of_a_tree(const struct invocation *call, const char *path) {
  path = text_ends_with(path, "/*") ? text_slice(call->arena, path, strlen(path) - 1) : path;
  if (*path != '/') {
    return among("~ ~/ ${HOME} ${HOME}/", path);
  }
  path = path_simplify(call->arena, path);
  return !strchr(path + 1, '/') || (call->list->home && path_contains(path, call->list->home));
}

static bool removes_a_whole_tree(const struct invocation *call) {
  struct arguments arguments = arguments_of(call, NULL);
  bool any = false;
  list_each(operand, &arguments.operands) {
    any |= is_top_of_a_tree(call, operand->text);
  }
  return any && arguments_find(&arguments, "-r -R --recursive");
}

static bool writes_a_disk(const struct invocation *call) {
  bool any = false;
  for (const char *const *word = call->words; *word; word++) {
    any |= text_after(*word, "of=") && is_disk(text_after(*word, "of="));
  }
  return any;
}

const struct deny_rule deny_rules[] = {
    {"git-remote", "git", "push", .spared = is_plain_push},
    {"git-remote", "git", "send-pack http-push send-email imap-send request-pull svn p4"},
    {"git-remote", "git", "fetch-pack", .when = is_called_directly, .prefixes = WORDS("fetch-pack")},
    {"git-remote", "git", "remote", "add set-url rename remove rm"},
    {"git-remote", "git", "subtree lfs", "push"},
    {"git-remote", "git", "config", .when = changes_shared_config,
     .prefixes = WORDS("config --global", "config --system")},
    {"forge", "gh glab hub"},
    {"api-calls", "curl wget http https httpie xh", .when = calls_an_api},
    {"remote-shell", "ssh", .spared = serves_git},
    {"remote-shell", "scp sftp rsync nc ncat netcat socat"},
    {"publish", "npm pnpm yarn bun", "publish unpublish deprecate"},
    {"publish", "npm", "pu pub publ publi publis"}, /* it takes abbreviations */
    {"publish", "yarn", "npm", "publish"},
    {"publish", "cargo", "publish yank"},
    {"publish", "gem", "push yank"},
    {"publish", "uv poetry", "publish"},
    {"publish", "twine"},
    {"cloud", "aws gcloud gsutil az doctl fly flyctl heroku"},
    {"containers", "docker podman kubectl helm"},
    {"containers", "terraform tofu", "apply destroy"},
    {"privilege", "sudo su doas pkexec"},
    {"filesystem", "mkfs mke2fs wipefs"},
    {"filesystem", "rm", .when = removes_a_whole_tree, .prefixes = WORDS("-rf /", "-rf ~")},
    {"filesystem", "dd", .when = writes_a_disk},
    {"pip-install", "pip", "install"},
    {0},
};
