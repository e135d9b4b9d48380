/* The authorities that the proxy trusts, and the files that make clients inside trust the proxy. */
#include "feature/net/linux/gateway/parts.h"

#include "base/path.h"
#include "host/conversation.h"
#include "plan/environment.h"
#include "rules/reveal.h"

#include <unistd.h>

enum { LARGEST_BUNDLE = 4 << 20 };

static const char *const system_bundles[] = {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                                             "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem", NULL};

/* Each takes the place of its client's own list. Node's adds to it. */
static const char *const bundle_variables[] = {
    "SSL_CERT_FILE",     "NIX_SSL_CERT_FILE", "CURL_CA_BUNDLE",          "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE",
    "PIP_CERT",          "CARGO_HTTP_CAINFO", "HTTPLIB2_CA_CERTS",       "AWS_CA_BUNDLE",  "CODEX_CA_CERTIFICATE",
    "npm_config_cafile", "NPM_CONFIG_CAFILE", "YARN_HTTPS_CA_FILE_PATH", "DENO_CERT",      NULL};
static const char extra_variable[] = "NODE_EXTRA_CA_CERTS";

/* With an authority of its own making, a command could have a key sent to a server of its own. */
static bool could_be_planted(const struct plan *plan, const struct walk *walk) {
  return could_be_written(plan, walk->node) || written_link_in(plan, walk);
}

static void add_file(const struct plan *plan, const char *path, struct certificate_files *files) {
  struct walk walk = walk_path(plan->host, path && *path == '/' ? path : "/");
  if (walk.error || walk.node->kind != NODE_FILE || (files->system && text_equal(files->system, walk.node->path))) {
    return;
  }
  bool planted = could_be_planted(plan, &walk);
  if (!planted || access_reaches_host(plan_region(plan, walk.node)->access)) {
    strings_add_once(plan->arena, planted ? &files->writable : &files->named, walk.node->path);
  }
}

/* OpenSSL looks only at the names that are a hash and a number. */
static void add_directories(const struct plan *plan, const char *list, struct certificate_files *files) {
  struct strings directories = text_split(plan->arena, list ? list : "", ':');
  list_each(directory, &directories) {
    bool is_system = files->system && text_equal(*directory, "/etc/ssl/certs");
    struct strings paths =
        **directory == '/' && !is_system ? directory_paths(plan->arena, *directory, "", ".0") : (struct strings){0};
    list_each(path, &paths) {
      add_file(plan, *path, files);
    }
  }
}

struct certificate_files certificate_files_find(const struct plan *plan) {
  struct certificate_files files = {.found = true};
  words_each(path, system_bundles) {
    struct walk walk = walk_path(plan->host, *path);
    if (!files.system && !walk.error && walk.node->kind == NODE_FILE && !could_be_planted(plan, &walk)) {
      files.system = walk.node->path;
    }
  }
  words_each(path, files.system ? NULL : system_bundles) { /* clients need them all the same */
    add_file(plan, *path, &files);
  }
  words_each(name, bundle_variables) {
    add_file(plan, environment_secret(plan, *name), &files);
  }
  add_file(plan, environment_secret(plan, extra_variable), &files);
  add_directories(plan, environment_secret(plan, "SSL_CERT_DIR"), &files);
  list_each(path, &plan->certificates) {
    add_file(plan, *path, &files);
  }
  return files;
}

/* Only the certificates: such a file may hold a private key too. */
const char *certificates_read(struct arena *arena, const char *const *paths) {
  struct buffer all = {.arena = arena};
  words_each(path, paths) {
    const char *at = file_text(arena, *path, LARGEST_BUNDLE, "");
    for (const char *end; (at = strstr(at, "-----BEGIN ")); at++) {
      const char *body = text_after(at, "-----BEGIN CERTIFICATE-----");
      if (body && (end = text_after(body + strcspn(body, "-"), "-----END CERTIFICATE-----"))) {
        buffer_append(&all, at, (size_t)(end - at));
        buffer_add(&all, "\n");
      }
    }
  }
  return buffer_text(&all);
}

static const char *extra_path(struct arena *arena, const char *bundle) {
  return text_format(arena, "%s.extra", bundle);
}

const char *bundles_name(const struct plan *plan, struct strings *variables) {
  struct arena *arena = plan->arena;
  const char *directory = walk_path(plan->host, machine_directory(plan->host, PROXY_FOLDER)).node->path;
  const char *bundle = text_format(arena, "%s/%d.pem", directory, (int)getpid());
  struct strings left = directory_paths(arena, directory, "", "");
  list_each(path, &left) {
    (void)(process_is_gone(path_name(*path)) && unlink(*path)); /* or by the next sandbox */
  }
  words_each(name, bundle_variables) {
    list_push(arena, variables, text_format(arena, "%s=%s", *name, bundle));
  }
  list_push(arena, variables, text_format(arena, "%s=%s", extra_variable, extra_path(arena, bundle)));
  return bundle;
}

bool bundles_write(struct arena *arena, const char *bundle, const struct certificate_files *files,
                   const char *authority, struct failure *why) {
  const char *extra = text_format(arena, "%s%s%s", authority, certificates_read(arena, files->named.items),
                                  certificates_read(arena, files->writable.items));
  const char *whole = text_format(arena, "%s%s", extra, certificates_read(arena, WORDS(files->system)));
  return (file_replace(arena, bundle, whole, strlen(whole)) &&
          file_replace(arena, extra_path(arena, bundle), extra, strlen(extra))) ||
         fail_errno(why, "cannot write the proxy's certificate to %s", bundle);
}

void bundles_remove(struct arena *arena, const char *bundle) {
  (void)unlink(bundle); /* or by the next sandbox */
  (void)unlink(extra_path(arena, bundle));
}
