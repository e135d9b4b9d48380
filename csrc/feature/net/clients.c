#include "feature/net/clients.h"

#include "base/digest.h"
#include "base/json.h"
#include "base/path.h"
#include "feature/net/presets.h"
#include "plan/credentials.h"
#include "plan/environment.h"
#include "plan/upstream.h"

#include <limits.h>
#include <stdlib.h>
#include <strings.h>

enum { LARGEST_CONFIG = 1 << 20 };

static const char ssh_config[] = "/etc/ssh/ssh_config";
static const char *const proxy_variables[] = {
    "http_proxy",       "https_proxy", "all_proxy",        "HTTP_PROXY",
    "HTTPS_PROXY",      "ALL_PROXY",   "npm_config_proxy", "npm_config_https_proxy",
    "YARN_HTTPS_PROXY", NULL};
static const char *const bypass_variables[] = {"no_proxy", "NO_PROXY", "npm_config_noproxy", NULL};
static const char bypassed[] = "localhost,127.0.0.1,::1";

/* node_proxy.cjs, which build.cmake turns into a list of bytes. */
static const unsigned char node_script[] = {
#include "node_proxy.inc"
    0};

/* Even ALL_PROXY says http: some Python clients refuse to start when it names SOCKS. */
static const char *proxy_variable(struct arena *arena, const char *name, unsigned port) {
  return text_format(arena, "%s=http://127.0.0.1:%u", name, port);
}

static void add_variables(const struct plan *plan, struct strings *options) {
  struct arena *arena = plan->arena;
  unsigned port = network_proxy_port(&plan->net);
  words_each(name, proxy_variables) {
    strings_add(arena, options, "--set", proxy_variable(arena, *name, port));
  }
  words_each(name, bypass_variables) {
    strings_add(arena, options, "--set", text_format(arena, "%s=%s", *name, bypassed));
  }
  strings_add(arena, options, "--set", text_format(arena, "SOCKS_PROXY=socks5h://127.0.0.1:%u", port), "--set",
              "NODE_USE_ENV_PROXY=1");
}

/* Under an open network, a tool's own choice of a proxy stands unless the user has made it in a variable. */
void clients_pin_variables(const struct plan *plan, unsigned port, struct strings *variables) {
  bool open = plan->net.mode == NET_OPEN;
  struct upstreams upstreams = upstreams_read(plan);
  bool has_upstream = upstreams.secure.source || upstreams.plain.source;
  words_each(name, proxy_variables) {
    if (!open || strncasecmp(*name, "http", strlen("http")) == 0 ||
        ((has_upstream || strcasecmp(*name, "all_proxy") == 0) && environment_secret(plan, *name))) {
      list_push(plan->arena, variables, proxy_variable(plan->arena, *name, port));
    }
  }
  words_each(name, open ? bypass_variables : NULL) {
    list_push(plan->arena, variables, text_format(plan->arena, "%s=%s", *name, bypassed));
  }
}

/* ssh expands % in a ProxyCommand, and hands the rest to a shell. */
static const char *quote_for_ssh(struct arena *arena, const char *path) {
  struct strings pieces = text_split(arena, path, '%');
  pieces = text_split(arena, strings_join(arena, &pieces, "%%"), '\'');
  return text_format(arena, "'%s'", strings_join(arena, &pieces, "'\\''"));
}

/* At the end of the system's config it comes last of all, so the user's own command and settings stay in force. */
static bool teach_ssh(struct setup *setup, struct failure *why) {
  const struct plan *plan = setup->plan;
  const char *enter = plan_enter(plan);
  const struct node *file = walk_path(plan->host, ssh_config).node;
  struct buffer config = {.arena = plan->arena};
  if (file->kind != NODE_FILE || !access_reaches_host(plan_region(plan, file)->access) || strchr(enter, '\n') ||
      !node_read(file, LARGEST_CONFIG, &config)) {
    return true; /* ssh then finds no route, and the note says why */
  }
  return setup_replace_file(
      setup, file->path,
      text_format(plan->arena, "%s\nHost * !localhost !127.0.0.1 !::1\n  ProxyCommand %s --connect %u '%%h' %%p\n",
                  buffer_text(&config), quote_for_ssh(plan->arena, enter), network_proxy_port(&plan->net)),
      why);
}

/* Under an open network, only what needs a credential is led there. Its port is not known yet. */
static const char *store_node_script(const struct plan *plan, struct failure *why) {
  struct arena *arena = plan->arena;
  if (plan->net.mode != NET_OPEN) {
    return host_store(plan->host, text_format(arena, "%sstart(%u);\n", node_script, network_proxy_port(&plan->net)),
                      why);
  }
  struct strings hosts = {0};
  list_each(credential, &plan->credentials) {
    strings_extend(arena, &hosts, credential->hosts.items);
    list_each(url, &credential->token_urls) {
      strings_add_once(arena, &hosts, text_slice(arena, *url, strcspn(*url, "/")));
    }
  }
  const char *script =
      text_format(arena, "%sstartFor(%s);\n", node_script, json_write(arena, value_from_strings(arena, hosts.items)));
  return host_store_at(plan->host,
                       host_own(plan->host, BASE_STATE, path_join(arena, PROXY_FOLDER, digest(arena, script, 32))),
                       script, why);
}

/* The script keeps its path on the host, so that the variable is right for a job that leaves this sandbox too. */
static bool teach_node(struct setup *setup, struct failure *why) {
  const struct plan *plan = setup->plan;
  const char *stored = store_node_script(plan, why);
  char real[PATH_MAX];
  if (!stored || !realpath(stored, real)) {
    return stored && fail_errno(why, "cannot find %s", stored);
  }
  const char *path = text_copy(plan->arena, real);
  if (strpbrk(path, "\"\\")) {
    return true; /* Node then finds no route, and the note says why */
  }
  if (!access_reaches_host(plan_judge(plan, path).access)) {
    list_push(plan->arena, &setup->files, (struct bind){path, path});
  }
  const char *quote = strchr(path, ' ') ? "\"" : "";
  strings_add(plan->arena, &setup->options, "--extend", "NODE_OPTIONS",
              text_format(plan->arena, "--require %s%s%s ", quote, path, quote), "");
  return true;
}

static void add_java_settings(const struct plan *plan, const struct node *home, struct nodes *files) {
  for (const char *const *name = WORDS("conf/net.properties", "jre/lib/net.properties", "lib/net.properties"); *name;
       name++) {
    struct walk walk = walk_from(plan->host, home, *name);
    if (!walk.error && walk.node->kind == NODE_FILE && !nodes_contain(files, walk.node) &&
        plan_region(plan, walk.node)->access == ACCESS_READ) {
      list_push(plan->arena, files, walk.node);
    }
  }
}

/* Of the runtime that $JAVA_HOME names, of those on $PATH, and of the system's. */
static struct nodes java_settings(const struct plan *plan) {
  struct host *host = plan->host;
  const char *chosen = host_path_variable(host, "JAVA_HOME"), *path = host_variable(host, "PATH");
  const struct node *system = walk_path(host, "/usr/lib/jvm").node;
  struct strings directories = text_split(plan->arena, path ? path : "", ':');
  struct directory entries = {0};
  struct nodes files = {0};
  if (chosen) {
    add_java_settings(plan, walk_path(host, chosen).node, &files);
  }
  list_each(directory, &directories) {
    const struct node *java =
        **directory == '/' ? walk_path(host, path_join(plan->arena, *directory, "java")).node : NULL;
    if (java && java->kind == NODE_FILE && java->parent->parent) {
      add_java_settings(plan, java->parent->parent, &files);
    }
  }
  if (system->kind == NODE_DIRECTORY && node_list(host, system, &entries)) {
    list_each(entry, &entries) {
      add_java_settings(plan, walk_from(host, system, entry->name).node, &files);
    }
  }
  return files;
}

/* Java announces $JAVA_TOOL_OPTIONS on every start, so each runtime is told in its own defaults. Maven and Gradle have
 * variables that work with any runtime, and Maven 3.9 looks at nothing else. */
static bool teach_java(struct setup *setup, struct failure *why) {
  const struct plan *plan = setup->plan;
  struct arena *arena = plan->arena;
  unsigned port = network_proxy_port(&plan->net);
  struct strings settings = {0};
  strings_add(arena, &settings, "http.proxyHost=127.0.0.1", text_format(arena, "http.proxyPort=%u", port),
              "https.proxyHost=127.0.0.1", text_format(arena, "https.proxyPort=%u", port));
  const char *options = text_format(arena, "-D%s ", strings_join(arena, &settings, " -D"));
  strings_add(arena, &setup->options, "--extend", "GRADLE_OPTS", options, "", "--extend", "MAVEN_OPTS",
              text_format(arena,
                          "%s-Daether.connector.http.useSystemProperties=true "
                          "-Daether.transport.apache.useSystemProperties=true ",
                          options),
              "");
  struct nodes files = java_settings(plan);
  list_each(file, &files) {
    struct buffer own = {.arena = arena};
    if (node_read(*file, LARGEST_CONFIG, &own) &&
        !setup_replace_file(setup, (*file)->path,
                            text_format(arena, "%s\n%s\n", buffer_text(&own), strings_join(arena, &settings, "\n")),
                            why)) {
      return false;
    }
  }
  return true;
}

bool clients_prepare(struct setup *setup, struct failure *why) {
  if (setup->plan->net.proxy_on_host) {
    return !plan_supplies_credentials(setup->plan) || (teach_node(setup, why) && presets_prepare(setup, why));
  }
  if (!setup->plan->net.bridged || !network_has_proxy(setup->plan->net.mode)) {
    return true;
  }
  add_variables(setup->plan, &setup->options);
  return teach_ssh(setup, why) && presets_prepare(setup, why) &&
         (setup->plan->root.foreign || (teach_node(setup, why) && teach_java(setup, why)));
}

void clients_list_inputs(const struct plan *plan, struct strings *paths) {
  strings_add(plan->arena, paths, walk_path(plan->host, ssh_config).node->path,
              host_path_variable(plan->host, "JAVA_HOME"));
}
