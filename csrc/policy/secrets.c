#include "policy/secrets.h"

#include "base/text.h"

#include <fnmatch.h>
#include <stddef.h>

// clang-format off
const char *const credential_stores[] = {
  /* ssh, GnuPG and password stores */
  "~/.ssh", "~/.gnupg", "~/.password-store", "~/.netrc", "~/.authinfo", "~/.pgpass", "~/.my.cnf", "~/.pki",
  "${XDG_DATA_HOME:-~/.local/share}/keyrings", "${XDG_DATA_HOME:-~/.local/share}/kwalletd",
  "${XDG_DATA_HOME:-~/.local/share}/python_keyring", "${XDG_DATA_HOME:-~/.local/share}/gopass", "~/.gnome2/keyrings",
  "~/.authinfo.gpg", "$PASSWORD_STORE_DIR", "$NETRC", "$PGPASSFILE",
  "${XDG_CONFIG_HOME:-~/.config}/op", "${XDG_CONFIG_HOME:-~/.config}/sops", "~/.vault-token", "$GNUPGHOME",
  /* clouds */
  "~/.aws", "~/.azure", "~/.oci", "~/.kube", "~/.boto", "~/.s3cfg", "~/.fly", "~/.terraform.d/credentials.tfrc.json",
  "${XDG_CONFIG_HOME:-~/.config}/gcloud", "${XDG_CONFIG_HOME:-~/.config}/doctl", "${XDG_CONFIG_HOME:-~/.config}/rclone",
  "$AWS_SHARED_CREDENTIALS_FILE", "$GOOGLE_APPLICATION_CREDENTIALS", "$CLOUDSDK_CONFIG", "$AZURE_CONFIG_DIR",
  "$KUBECONFIG",
  /* forges */
  "~/.git-credentials", "${XDG_CONFIG_HOME:-~/.config}/git/credentials", "${XDG_CONFIG_HOME:-~/.config}/gh",
  "${XDG_CONFIG_HOME:-~/.config}/hub", "${XDG_CONFIG_HOME:-~/.config}/glab-cli",
  "${XDG_CONFIG_HOME:-~/.config}/github-copilot", "$GH_CONFIG_DIR", "$GLAB_CONFIG_DIR",
  /* containers and package registries; tool_files.c has the files that hold settings too */
  "~/.docker", "${XDG_CONFIG_HOME:-~/.config}/containers/auth.json", "$XDG_RUNTIME_DIR/containers/auth.json",
  "~/.gem/credentials", "${XDG_DATA_HOME:-~/.local/share}/gem/credentials", "~/.m2/settings-security.xml",
  "~/.sbt/.credentials", "~/.ivy2/.credentials", "~/.cloudsmith/credentials.ini", "~/.jfrog/jfrog-cli.conf.v6",
  "${CARGO_HOME:-~/.cargo}/credentials", "${CARGO_HOME:-~/.cargo}/credentials.toml",
  "${XDG_DATA_HOME:-~/.local/share}/uv/credentials/credentials.toml",
  "${XDG_CACHE_HOME:-~/.cache}/huggingface/token", "${XDG_CACHE_HOME:-~/.cache}/huggingface/stored_tokens",
  "$HF_HOME/token", "$HF_HOME/stored_tokens",
  "${OPAMROOT:-~/.opam}/plugins/opam-publish",
  /* the tokens of running notebook servers and kernels */
  "${XDG_DATA_HOME:-~/.local/share}/jupyter/runtime", "$JUPYTER_DATA_DIR/runtime",
  /* agents' own logins */
  "~/.claude/.credentials.json", "~/.codex/auth.json", "~/.gemini/oauth_creds.json", "~/.pi/agent/auth.json",
  "$CLAUDE_CONFIG_DIR/.credentials.json", "$CODEX_HOME/auth.json",
  "${XDG_DATA_HOME:-~/.local/share}/opencode/auth.json", "${XDG_STATE_HOME:-~/.local/state}/flemma-sandbox/agents",
  "${XDG_DATA_HOME:-~/.local/share}/containers/storage/volumes",
  /* browsers and mail */
  "~/.mozilla", "~/.thunderbird", "~/.librewolf", "~/snap/firefox", "~/snap/chromium", "~/.var/app",
  "${XDG_CONFIG_HOME:-~/.config}/mozilla", "${XDG_CONFIG_HOME:-~/.config}/google-chrome",
  "${XDG_CONFIG_HOME:-~/.config}/chromium", "${XDG_CONFIG_HOME:-~/.config}/BraveSoftware",
  "${XDG_CONFIG_HOME:-~/.config}/microsoft-edge", "${XDG_CONFIG_HOME:-~/.config}/vivaldi",
  NULL};

const char *const secret_variables[] = {
  "*_TOKEN", "*_SECRET", "*_CREDENTIAL", "*_CREDENTIALS", "*_API_KEY", "*_SECRET_KEY", "*_PRIVATE_KEY",
  "*_ACCESS_KEY", "*_PAT", "*_DSN", "*password*/i", "*passphrase*/i", "*_authtoken/i", "TOKEN", "SECRET", "API_KEY",
  "*_token", "*_secret", "*_api_key", "*_APIKEY", "*_PASS", "*_PASSWD", "*__auth/i", "TF_TOKEN_*", "OPENAI_KEY",
  "SECRET_KEY", "SSH_*", "GPG_AGENT_INFO", "KRB5CCNAME", "VAULT_*", "OP_SESSION_*", "BW_SESSION",
  "AWS_*", "AMAZON_*", "EC2_*", "AZURE_*", "MSAL_*", "GCP_*", "GCLOUD_*", "GOOGLE_CLOUD_*", "KUBECONFIG", "KUBE_*",
  "DOCKER_*", "REGISTRY_*", "CI_*", "GITLAB_*", "JENKINS_*", "BUILDKITE_*", "CIRCLECI_*",
  "DATABASE_URL", "MYSQL_PWD", "MONGO_URI", "REDIS_URL", "ST_AUTH", "SW2_URL", "MUTT_*",
  "*_AUTH_IDENT", "COMPOSER_AUTH", "BUNDLE_*__*", "npm_config_key/i", "PIP_CLIENT_CERT", "SSL_CLIENT_CERT",
  "ORG_GRADLE_PROJECT_*Token", "ORG_GRADLE_PROJECT_*Key", "POETRY_PYPI_TOKEN_*", "NuGetPackageSourceCredentials_*",
  "VSS_NUGET_*",
  "SLURM_JWT", "SLURM_CONF", "SLURM_CONFIG_DIR", "DBUS_SESSION_BUS_ADDRESS", "TMUX", "TMUX_PANE", "OLDPWD",
  NULL};

const char *const harmless_variables[] = {
  "OLDPWD", "TMUX", "TMUX_PANE", "DBUS_SESSION_BUS_ADDRESS", "SSH_TTY", "SSH_CLIENT", "SSH_CONNECTION", "*_ASKPASS",
  "*_PID", "SLURM_CONF*",
  NULL};

const char *const setting_variables[] = {
  "*_REGION", "*_PROFILE", "*_PAGER", "*_CERT_FILE", "*_CA_BUNDLE", "AWS_DEFAULT_OUTPUT", "AWS_ENDPOINT_URL*",
  "AWS_MAX_ATTEMPTS", "AWS_RETRY_MODE", "AWS_EC2_METADATA_DISABLED", "AZURE_CORE_*", "GOOGLE_CLOUD_PROJECT",
  "GOOGLE_CLOUD_LOCATION", "GCP_PROJECT", "GCLOUD_PROJECT", "KUBE_EDITOR", "*_BUILDKIT", "DOCKER_CONFIG",
  "DOCKER_DEFAULT_PLATFORM", "DOCKER_API_VERSION", "DOCKER_CLI_*", "DOCKER_CONTENT_TRUST", "DOCKER_SCAN_SUGGEST",
  "BUNDLE_BUILD__*", "BUNDLE_MIRROR__*", "BUNDLE_LOCAL__*", "BUNDLE_GEM__*", "BUNDLE_PATH__*",
  NULL};

const char *const certificate_variables[] = {
  "SSL_CERT_FILE", "SSL_CERT_DIR", "NIX_SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "GIT_SSL_CAPATH",
  "GIT_PROXY_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "npm_config_cafile", "NPM_CONFIG_CAFILE", "YARN_HTTPS_CA_FILE_PATH",
  "YARN_CA_FILE_PATH", "DENO_CERT", "REQUESTS_CA_BUNDLE", "PIP_CERT", "CONDA_SSL_VERIFY", "MAMBA_SSL_VERIFY",
  "HTTPLIB2_CA_CERTS", "CARGO_HTTP_CAINFO", "BUNDLE_SSL_CA_CERT", "COMPOSER_CAFILE", "HEX_CACERTS_PATH",
  "PERL_LWP_SSL_CA_FILE", "JULIA_SSL_CA_ROOTS_PATH", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "PGSSLROOTCERT",
  "AWS_CA_BUNDLE", "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE", "VAULT_CACERT", "VAULT_CAPATH", "CI_SERVER_TLS_CA_FILE",
  "CODEX_CA_CERTIFICATE",
  NULL};
// clang-format on

bool file_name_is_private(const char *name) {
  static const char *const patterns[] = {"*secret*", "*token*", "*credential*", "*passw*", "*private*",  "*api?key*",
                                         "*apikey*", "keys",    "*[._-]keys",   "*.env",   ".env[._-]*", ".envrc",
                                         NULL};
  return text_fits_any(name, patterns, FNM_CASEFOLD);
}

bool file_name_is_like_env(const char *name) {
  static const char *const patterns[] = {".env",      ".env[._~-]*", "*.env",    "*.env.local", "*.env~",
                                         "*.env.bak", "*.env.sw?",   "#*.env*#", NULL};
  return strcasestr(name, ".env") && text_fits_any(name, patterns, FNM_CASEFOLD);
}

bool file_name_is_env(const char *name) {
  static const char *const harmless[] = {"*example*",  "*sample*",         "*template*", "*schema*", "*defaults*",
                                         "*[._-]dist", "*[._-]dist[._-]*", "dist.env",   "*.tmpl",   "*.tpl",
                                         "*.j2",       "*.d.ts",           "*.md",       "*.age",    "*.enc",
                                         "*.gpg",      "*.vault",          NULL};
  return file_name_is_like_env(name) && !text_fits_any(name, harmless, FNM_CASEFOLD);
}
