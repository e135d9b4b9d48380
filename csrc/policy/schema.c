#include "policy/schema.h"

#include <stdint.h>

// clang-format off
const char *const lookup_sockets[] = {
  RESOLVER_SOCKETS, "/var/lib/sss/pipes/nss", "/run/nslcd/socket", "/run/samba/winbindd/pipe",
  "/run/systemd/userdb/io.systemd.Multiplexer", "/run/systemd/userdb/io.systemd.DynamicUser",
  "/run/systemd/userdb/io.systemd.Home", NULL};

const struct key schema[KEY_COUNT] = {
  [KEY_ENABLED] = {"sandbox.enabled", TYPE_BOOLEAN, STRICTER_TRUE, .number = true,
    .help = "Confine commands."},
  [KEY_BACKEND] = {"sandbox.backend", TYPE_STRING, STRICTER_UNKNOWN, .string = "auto",
    .help = "\"auto\", \"required\", a backend's name, or a dotted Lua module."},
  [KEY_PROFILE] = {"sandbox.profile", TYPE_CHOICE, STRICTER_NEITHER, .string = "default",
    .variable = "FLEMMA_SANDBOX_PROFILE",
    .list = WORDS("off", "default", "workspace-write-network", "workspace-write", "read-only", "hardened",
                  "container"),
    .help = "A named set of values. The other keys of the same layer override them."},
  [KEY_STRICT] = {"sandbox.strict", TYPE_BOOLEAN, STRICTER_TRUE,
    .help = "Refuse a launch that would lose any part of the policy."},
  [KEY_TRUST_FRONTMATTER] = {"sandbox.trust_frontmatter", TYPE_BOOLEAN, STRICTER_FALSE, KEY_NOT_FRONTMATTER,
    .help = "Let frontmatter loosen the policy without asking."},
  [KEY_LOCKED] = {"sandbox.locked", TYPE_BOOLEAN, STRICTER_TRUE,
    .help = "Let nothing loosen the policy until Neovim restarts."},
  [KEY_QUIET] = {"sandbox.quiet", TYPE_BOOLEAN, STRICTER_NEITHER,
    .help = "Leave out the line that run and shell print on a terminal."},
  [KEY_IDLE_TIMEOUT] = {"sandbox.idle_timeout", TYPE_SECONDS, STRICTER_NEITHER, .number = 600,
    .help = "How long a lasting sandbox stays open with no call and no job."},
  [KEY_MODULES] = {"sandbox.modules", TYPE_NAMES, STRICTER_UNKNOWN, KEY_NEEDS_TRUST,
    .help = "Lmod modules to load before looking for a backend. Commands get their environment too."},
  [KEY_AGENTS] = {"sandbox.agents.*", TYPE_TABLES, STRICTER_UNKNOWN, KEY_NEEDS_TRUST,
    .help = "A terminal agent of your own, or changes to a built-in one, under its name; \"all\" is every agent."},
  [KEY_RW_PATHS] = {"sandbox.policy.rw_paths", TYPE_PATHS, STRICTER_FEWER, KEY_HARD, .needs = CAN_LIMIT_WRITES,
    .list = WORDS("urn:flemma:cwd", "urn:flemma:buffer:path", "/tmp", "${TMPDIR:-/tmp}",
                  "${XDG_CACHE_HOME:-~/.cache}", "${XDG_DATA_HOME:-~/.local/share}"),
    .help = "The paths that commands may write."},
  [KEY_NETWORK] = {"sandbox.policy.network", TYPE_BOOLEAN, STRICTER_FALSE, KEY_HARD, .number = true,
    .needs = CAN_CLOSE_NETWORK,
    .help = "Allow the network."},
  [KEY_ALLOW_PRIVILEGED] = {"sandbox.policy.allow_privileged", TYPE_BOOLEAN, STRICTER_FALSE,
    .needs = CAN_DROP_PRIVILEGE,
    .help = "Let root keep its capabilities. sudo never works inside."},
  [KEY_GUARD_EDITOR] = {"sandbox.policy.guards.editor", TYPE_BOOLEAN, STRICTER_TRUE, .number = true,
    .needs = CAN_CLOSE_PATHS,
    .help = "Protect Neovim's socket and files, the sandbox's own, and the project's editor and agent settings."},
  [KEY_GUARD_GIT] = {"sandbox.policy.guards.git", TYPE_BOOLEAN, STRICTER_TRUE, .number = true, .needs = CAN_CLOSE_PATHS,
    .help = "Protect git's hooks and config, and whatever redirects them."},
  [KEY_GUARD_SECRETS] = {"sandbox.policy.guards.secrets", TYPE_BOOLEAN, STRICTER_TRUE, .number = true,
    .needs = CAN_CLOSE_PATHS,
    .help = "Keep credential stores, keyrings, secret variables and the project's untracked .env files out of reach."},
  [KEY_GUARD_HOME] = {"sandbox.policy.guards.home", TYPE_BOOLEAN, STRICTER_TRUE, .number = true,
    .needs = CAN_CLOSE_PATHS,
    .help = "Send writes in ~/.cache and ~/.local/share to the project's own copy."},
  [KEY_RO_PATHS] = {"sandbox.policy.ro_paths", TYPE_PATHS, STRICTER_UNKNOWN, KEY_HARD, .needs = CAN_CLOSE_PATHS,
    .help = "What may be read but not written, even within a writable path."},
  [KEY_HIDDEN_PATHS] = {"sandbox.policy.hidden_paths", TYPE_PATHS, STRICTER_MORE, KEY_HARD | KEY_SUPERVISED,
    .needs = CAN_CLOSE_PATHS,
    .help = "What may be neither read nor written: paths and globs. A leading ! makes an exception."},
  [KEY_ROOT] = {"sandbox.policy.root", TYPE_CHOICE, STRICTER_LATER, KEY_HARD, .string = "read", .needs = CAN_HIDE_ROOT,
    .list = WORDS("read", "listed", "image"),
    .help = "What commands see besides ro_paths and rw_paths: the host, its system directories, or an image."},
  [KEY_HOME] = {"sandbox.policy.home", TYPE_CHOICE, STRICTER_LATER, KEY_HARD, .string = "read",
    .needs = CAN_REPLACE_HOME,
    .list = WORDS("write", "read", "tmpwrite", "restricted"),
    .help = "Access to your home. The last two show tools and listed paths; \"tmpwrite\" sets other writes aside."},
  [KEY_HOME_SEEDED] = {"sandbox.policy.home_seeded", TYPE_NAMES, STRICTER_FEWER, KEY_SUPERVISED,
    .needs = CAN_REPLACE_FILES,
    .help = "Text files, relative to home, that are copied into a tmpwrite or restricted home."},
  [KEY_PRIVATE_TMP] = {"sandbox.policy.private_tmp", TYPE_BOOLEAN, STRICTER_TRUE, .needs = CAN_REPLACE_TMP,
    .help = "Give each chat buffer, or each run of the program, its own /tmp, which is removed with it."},
  [KEY_PRIVATE_IPC] = {"sandbox.policy.private_ipc", TYPE_BOOLEAN, STRICTER_TRUE, .number = true,
    .needs = CAN_ISOLATE_IPC,
    .help = "Give commands their own System V IPC and /dev/shm."},
  [KEY_FILTER_PASSWD] = {"sandbox.policy.filter_passwd", TYPE_BOOLEAN, STRICTER_TRUE, .needs = CAN_REPLACE_FILES,
    .help = "Show only system accounts and your own."},
  [KEY_SOCKETS] = {"sandbox.policy.sockets", TYPE_SOCKETS, STRICTER_FEWER, .list = lookup_sockets,
    .needs = CAN_CLOSE_SOCKETS,
    .help = "The host's Unix sockets, or directories of them, that can be reached. By default, those of name lookup."},
  [KEY_SIGNING] = {"sandbox.policy.signing", TYPE_BOOLEAN, STRICTER_FALSE, .number = true, .needs = CAN_REACH_BROKER,
    .help = "Let git have commits and tags signed with your key, which stays outside. If false, they are unsigned."},
  [KEY_SSH_HOSTS] = {"sandbox.policy.ssh_hosts", TYPE_NAMES, STRICTER_FEWER, .needs = CAN_REACH_BROKER,
    .help = "Where ssh may log in through your agent, as for git push: HOST or HOST:PORT, as in known_hosts."},
  [KEY_DEVICES] = {"sandbox.policy.devices", TYPE_PATHS, STRICTER_FEWER, .needs = CAN_PASS_DEVICES,
    .help = "Devices beyond the usual few: paths and globs beneath /dev."},
  [KEY_DEVICES_DENY] = {"sandbox.policy.devices_deny", TYPE_PATHS, STRICTER_MORE,
    .list = WORDS("/dev/mem", "/dev/kmem", "/dev/port", "/dev/pts", "/dev/tty[0-9]*", "/dev/sd*", "/dev/vd*",
                  "/dev/xvd*", "/dev/nvme*", "/dev/mmcblk*", "/dev/dm-*", "/dev/loop*"),
    .help = "Devices that are never passed in, whatever devices says."},
  [KEY_ENV_BLOCK] = {"sandbox.policy.env.block", TYPE_NAMES, STRICTER_MORE, KEY_SUPERVISED,
    .needs = CAN_FILTER_VARIABLES,
    .help = "Variables to remove: names and globs. The suffix /i ignores case."},
  [KEY_ENV_ALLOW] = {"sandbox.policy.env.allow", TYPE_NAMES, STRICTER_FEWER,
    .help = "Variables to keep although env.block or guards.secrets matches them, or to pass into a container."},
  [KEY_ENV_SET] = {"sandbox.policy.env.set", TYPE_VARIABLES, STRICTER_UNKNOWN, KEY_NEEDS_TRUST | KEY_SUPERVISED,
    .needs = CAN_FILTER_VARIABLES,
    .help = "Variables to set inside. Their values expand like path entries."},
  [KEY_CREDENTIALS] = {"sandbox.policy.credentials", TYPE_CREDENTIALS, STRICTER_UNKNOWN,
    KEY_NEEDS_TRUST | KEY_SUPERVISED, .needs = CAN_REACH_PROXY,
    .help = "Secrets that the proxy sends to their hosts, in place of a placeholder that commands get. Each is named "
            "after its variable, or is one of the presets github, gitlab and npm."},
  [KEY_LIMIT_MEMORY] = {"sandbox.policy.limits.memory", TYPE_SIZE, STRICTER_LOWER, KEY_SUPERVISED,
    .needs = CAN_LIMIT_RESOURCES,
    .help = "The memory of all processes together, or of each one where there is no cgroup."},
  [KEY_LIMIT_PROCESSES] = {"sandbox.policy.limits.processes", TYPE_COUNT, STRICTER_LOWER, KEY_SUPERVISED,
    .needs = CAN_LIMIT_RESOURCES,
    .help = "Processes and threads."},
  [KEY_LIMIT_OPEN_FILES] = {"sandbox.policy.limits.open_files", TYPE_COUNT, STRICTER_LOWER,
    .needs = CAN_LIMIT_RESOURCES,
    .help = "Open files of each process."},
  [KEY_LIMIT_CPUS] = {"sandbox.policy.limits.cpus", TYPE_AMOUNT, STRICTER_LOWER, KEY_SUPERVISED,
    .needs = CAN_LIMIT_RESOURCES,
    .help = "Processor time, in CPUs. Needs a delegated cgroup."},
  [KEY_LIMIT_TMP_SIZE] = {"sandbox.policy.limits.tmp_size", TYPE_SIZE, STRICTER_LOWER, .needs = CAN_SIZE_TMP,
    .help = "Makes /tmp a private tmpfs of this size, which lasts one launch."},
  [KEY_PROJECT_PARENTS] = {"sandbox.policy.project_parents", TYPE_PATHS, STRICTER_FEWER, .list = WORDS("/"),
    .help = "Refuse a workspace that is outside these directories."},
  [KEY_DENIED_RW_PATHS] = {"sandbox.policy.denied_rw_paths", TYPE_PATHS, STRICTER_MORE, KEY_HARD,
    .needs = CAN_CLOSE_PATHS,
    .help = "What is never writable, whatever is listed or granted beneath it."},
  [KEY_COMMANDS_DENY] = {"sandbox.policy.commands.deny", TYPE_NAMES, STRICTER_MORE, .needs = CAN_SHIM,
    .help = "Categories of commands to refuse, such as \"git-remote\", or \"all\"; see doc/policy.md."},
  [KEY_COMMANDS_EXTRA] = {"sandbox.policy.commands.extra", TYPE_NAMES, STRICTER_MORE, .needs = CAN_SHIM,
    .help = "More commands to refuse, by their first words: \"make deploy\"."},
  [KEY_COOLDOWN_DAYS] = {"sandbox.policy.cooldown_days", TYPE_COUNT, STRICTER_HIGHER, .needs = CAN_SHIM,
    .help = "Make npm, pnpm, bun, uv and pip ignore releases younger than this."},
  [KEY_STAGED] = {"sandbox.policy.staged", TYPE_BOOLEAN, STRICTER_TRUE, KEY_HARD | KEY_SUPERVISED, .needs = CAN_OVERLAY,
    .help = "Keep writes to the workspace on a stage until you review and apply them."},
  [KEY_HISTORY_ENABLED] = {"sandbox.policy.history.enabled", TYPE_BOOLEAN, STRICTER_TRUE, .number = true,
    .needs = CAN_CLOSE_PATHS,
    .help = "Record what commands change in the workspace, so that it can be undone."},
  [KEY_HISTORY_DAYS] = {"sandbox.policy.history.days", TYPE_COUNT, STRICTER_UNKNOWN, .number = 7,
    .help = "How long an entry is kept; 0 for as long as it fits."},
  [KEY_HISTORY_SIZE] = {"sandbox.policy.history.size", TYPE_SIZE, STRICTER_UNKNOWN, .number = 2147483648.0,
    .help = "The room for one workspace's history; 0 for no limit. A file past an eighth of it is not covered."},
  [KEY_HISTORY_EXCLUDE] = {"sandbox.policy.history.exclude", TYPE_NAMES, STRICTER_FEWER,
    .list = WORDS("node_modules/", "target/", "__pycache__/", ".venv/", ".tox/", ".gradle/", ".next/", "has:pyvenv.cfg",
                  "has:CACHEDIR.TAG"),
    .help = "What undo leaves out unless git tracks it: patterns as in .gitignore, or has:NAME for a directory with that file."},
  [KEY_NET_MODE] = {"sandbox.policy.net.mode", TYPE_CHOICE, STRICTER_LATER, KEY_HARD, .string = "open",
    .needs = CAN_BRIDGE_NETWORK,
    .list = WORDS("open", "filtered", "proxied", "isolated"),
    .help = "The host's network, a firewalled one, only a proxy, or none. network = false means \"isolated\"."},
  [KEY_NET_FALLBACK] = {"sandbox.policy.net.fallback", TYPE_CHOICE, STRICTER_LATER, .string = "strict",
    .list = WORDS("open", "stricter", "strict"),
    .help = "When the mode is unavailable: take a looser one, take a stricter one, or refuse."},
  [KEY_NET_BLOCK] = {"sandbox.policy.net.block", TYPE_HOSTS, STRICTER_MORE,
    .help = "What to block: hosts, globs, addresses and ranges, each with an optional :PORT; ports; or \"*\"."},
  [KEY_NET_EXCEPT] = {"sandbox.policy.net.except", TYPE_HOSTS, STRICTER_FEWER,
    .help = "Exceptions to net.block. The most specific rule wins, and a tie blocks."},
  [KEY_NET_ASK] = {"sandbox.policy.net.ask", TYPE_BOOLEAN, STRICTER_FALSE, KEY_ONLY_CONFINED,
    .help = "Ask about a host that no rule lists, in the editor or in ps --watch. No answer means no."},
  [KEY_NET_PORTS] = {"sandbox.policy.net.ports", TYPE_PORTS, STRICTER_FEWER, KEY_HARD, .needs = CAN_BRIDGE_NETWORK,
    .help = "TCP ports of the host's loopback that can be reached from inside."},
  [KEY_NET_PUBLISH] = {"sandbox.policy.net.publish", TYPE_PORTS, STRICTER_FEWER, KEY_HARD, .needs = CAN_BRIDGE_NETWORK,
    .help = "TCP ports inside that can be reached on the host's loopback."},
  [KEY_NET_MAIL] = {"sandbox.policy.net.mail", TYPE_CHOICE, STRICTER_LATER, .string = "auto", .needs = CAN_SHIM,
    .list = WORDS("off", "auto", "on"),
    .help = "Replace mailers with a stub that refuses. \"auto\" does unless the network is open."},
  [KEY_NET_UPSTREAM] = {"sandbox.policy.net.upstream", TYPE_UPSTREAM, STRICTER_UNKNOWN,
    KEY_NEEDS_TRUST | KEY_SUPERVISED, .string = "auto", .needs = CAN_REACH_PROXY,
    .help = "The proxy that ours connects through. \"auto\" follows the host's HTTPS_PROXY, HTTP_PROXY and ALL_PROXY."},
  [KEY_SLURM_DIRECT] = {"sandbox.policy.slurm.direct", TYPE_BOOLEAN, STRICTER_FALSE, KEY_HARD, .number = true,
    .needs = CAN_CLOSE_PATHS,
    .help = "Leave Slurm and munge within reach, so that jobs run unconfined. slurm.enabled overrides it."},
  [KEY_SLURM_ENABLED] = {"sandbox.policy.slurm.enabled", TYPE_BOOLEAN, STRICTER_FALSE,
    KEY_HARD | KEY_SUPERVISED | KEY_ONLY_CONFINED, .needs = CAN_REACH_BROKER,
    .help = "Reach Slurm only through a broker, whose jobs run in this sandbox on their nodes."},
  [KEY_SLURM_SCOPE] = {"sandbox.policy.slurm.scope", TYPE_CHOICE, STRICTER_LATER, .string = "project",
    .variable = "SLURM_SCOPE",
    .list = WORDS("none", "user", "project", "session"),
    .help = "Which of your jobs can be seen and changed through the broker."},
  [KEY_SLURM_LOG_LEVEL] = {"sandbox.policy.slurm.log_level", TYPE_CHOICE, STRICTER_LATER, .string = "info",
    .list = WORDS("error", "warn", "info", "debug"),
    .help = "Which Slurm requests are logged. \"debug\" logs their scripts too."},
  [KEY_SLURM_LOG_RETAIN_DAYS] = {"sandbox.policy.slurm.log_retain_days", TYPE_COUNT, STRICTER_UNKNOWN, KEY_NEEDS_TRUST,
    .number = 7, .help = "How long the log of Slurm requests is kept; 0 for as long as it fits."},
  [KEY_IMAGE_BASE] = {"sandbox.image.base", TYPE_STRING, STRICTER_UNKNOWN, KEY_NEEDS_TRUST,
    .string = "node:24.*.*-bookworm-slim",
    .help = "What the image is built on: a name on Docker Hub, where * is a number; NAME@sha256:...; or localhost/NAME."},
  [KEY_IMAGE_PACKAGES] = {"sandbox.image.packages", TYPE_NAMES, STRICTER_UNKNOWN, KEY_NEEDS_TRUST,
    .list = WORDS("ca-certificates", "curl", "file", "git", "jq", "less", "make", "patch", "procps", "python3",
                  "python3-venv", "ripgrep", "unzip", "xz-utils"),
    .help = "Debian packages in the image."},
  [KEY_IMAGE_AGENTS] = {"sandbox.image.agents", TYPE_NAMES, STRICTER_UNKNOWN, KEY_NEEDS_TRUST,
    .list = WORDS("claude", "codex", "gemini", "opencode", "pi"),
    .help = "Agents in the image. \"aider\" can be added."},
  [KEY_IMAGE_NPM] = {"sandbox.image.npm", TYPE_NAMES, STRICTER_UNKNOWN, KEY_NEEDS_TRUST,
    .help = "More npm packages in the image: NAME or NAME@VERSION."},
  [KEY_IMAGE_PYTHON] = {"sandbox.image.python", TYPE_NAMES, STRICTER_UNKNOWN, KEY_NEEDS_TRUST,
    .help = "Python programs in the image: NAME or NAME==VERSION."},
  [KEY_IMAGE_UV] = {"sandbox.image.uv", TYPE_BOOLEAN, STRICTER_UNKNOWN, KEY_NEEDS_TRUST,
    .number = true,
    .help = "Put uv in the image."},
  [KEY_IMAGE_ALLOW_FLOATING] = {"sandbox.image.allow_floating", TYPE_BOOLEAN, STRICTER_FALSE, KEY_NEEDS_TRUST,
    .help = "Build even if a source cannot be held to policy.cooldown_days."},
  [KEY_IMAGE_LOCK] = {"sandbox.image.lock", TYPE_PATH, STRICTER_UNKNOWN, KEY_NEEDS_TRUST,
    .string = "none",
    .help = "A file from `image lock`. The image then holds exactly its versions."},
  [KEY_IMAGE_HUB] = {"sandbox.image.hub", TYPE_STRING, STRICTER_UNKNOWN, KEY_NEEDS_TRUST,
    .string = "https://hub.docker.com",
    .help = "Where Docker Hub's tags and their dates are listed."},
  [KEY_IMAGE_REGISTRY] = {"sandbox.image.registry", TYPE_STRING, STRICTER_UNKNOWN, KEY_NEEDS_TRUST,
    .string = "docker.io",
    .help = "The host that Docker Hub's images are pulled from."},
  [KEY_IMAGE_SNAPSHOT] = {"sandbox.image.snapshot", TYPE_STRING, STRICTER_UNKNOWN, KEY_NEEDS_TRUST,
    .string = "https://snapshot.debian.org",
    .help = "Where Debian's dated snapshots are."},
  [KEY_IMAGE_PYPI] = {"sandbox.image.pypi", TYPE_STRING, STRICTER_UNKNOWN, KEY_NEEDS_TRUST,
    .string = "https://pypi.org/simple",
    .help = "The Python index that uv and image.python come from."},
  [KEY_IMAGE_PYPI_FILES] = {"sandbox.image.pypi_files", TYPE_STRING, STRICTER_UNKNOWN, KEY_NEEDS_TRUST,
    .string = "https://files.pythonhosted.org",
    .help = "Where that index keeps its files. uv is downloaded from nowhere else."},
  [KEY_BWRAP_PATH] = {"sandbox.backends.bwrap.path", TYPE_STRING, STRICTER_UNKNOWN,
    KEY_NEEDS_TRUST | KEY_PROGRAM, .string = "bwrap",
    .help = "The bubblewrap program: a name on PATH, or an absolute path."},
  [KEY_BWRAP_EXTRA_ARGS] = {"sandbox.backends.bwrap.extra_args", TYPE_WORDS, STRICTER_UNKNOWN, KEY_NEEDS_TRUST,
    .needs = CAN_TAKE_BWRAP_ARGUMENTS,
    .help = "More arguments for bubblewrap, after ours."},
  [KEY_FIREJAIL_PATH] = {"sandbox.backends.firejail.path", TYPE_STRING, STRICTER_UNKNOWN,
    KEY_NEEDS_TRUST | KEY_PROGRAM, .string = "firejail",
    .help = "The firejail program: a name on PATH, or an absolute path."},
  [KEY_LANDLOCK_MAX_ABI] = {"sandbox.backends.landlock.max_abi", TYPE_COUNT, STRICTER_UNKNOWN, KEY_NEEDS_TRUST,
    .help = "Use no more of Landlock than this ABI has, as on an older kernel; 0 for all there is."},
  [KEY_PODMAN_PATH] = {"sandbox.backends.podman.path", TYPE_STRING, STRICTER_UNKNOWN,
    KEY_NEEDS_TRUST | KEY_PROGRAM, .string = "podman",
    .help = "The podman program: a name on PATH, or an absolute path."},
  [KEY_PODMAN_IMAGE] = {"sandbox.backends.podman.image", TYPE_STRING, STRICTER_UNKNOWN, KEY_NEEDS_TRUST,
    .string = "auto",
    .help = "A local image to run in, which is never pulled; \"auto\" for the one that `image build` makes."},
  [KEY_PODMAN_RUNTIME] = {"sandbox.backends.podman.runtime", TYPE_STRING, STRICTER_UNKNOWN,
    KEY_NEEDS_TRUST | KEY_PROGRAM, .string = "auto",
    .help = "The OCI runtime, such as \"runsc\" for gVisor; \"auto\" for podman's own choice."},
  [KEY_PODMAN_EXTRA_ARGS] = {"sandbox.backends.podman.extra_args", TYPE_WORDS, STRICTER_UNKNOWN, KEY_NEEDS_TRUST,
    .needs = CAN_TAKE_ENGINE_ARGUMENTS,
    .help = "More arguments for `podman run`, after ours."},
  [KEY_OTHER_BACKENDS] = {"sandbox.backends.*", TYPE_TABLES, STRICTER_UNKNOWN, KEY_NEEDS_TRUST,
    .help = "Options of a backend registered from Lua, under its name."},
  [KEY_PRESETS] = {"presets.*", TYPE_TABLES, STRICTER_NEITHER,
    .help = "More presets: [\"$name\"] = { auto_approve = { ... } }."},
  [KEY_APPROVAL_PRESET] = {"tools.approval_preset", TYPE_CHOICE, STRICTER_UNKNOWN, .string = "none",
    .list = WORDS("none", "full", "auto", "read-only"),
    .help = "Decide calls without a prompt: run all of them, all but the destructive, or only those that read."},
  [KEY_REQUIRE_APPROVAL] = {"tools.require_approval", TYPE_BOOLEAN, STRICTER_TRUE, .number = true,
    .help = "Ask about a call that no resolver has decided."},
  [KEY_AUTO_APPROVE] = {"tools.auto_approve", TYPE_APPROVALS, STRICTER_FEWER, .list = WORDS("$standard"),
    .help = "Tools that run unasked: names, presets and modules, or a function."},
  [KEY_AUTO_APPROVE_SANDBOXED] = {"tools.auto_approve_sandboxed", TYPE_BOOLEAN, STRICTER_FALSE, .number = true,
    .help = "Run bash unasked when it will be confined."},
  [KEY_DEFAULT_TIMEOUT] = {"tools.default_timeout", TYPE_SECONDS, STRICTER_NEITHER, .number = 30,
    .help = "How long a call may take unless it says otherwise."},
  [KEY_MAX_CONCURRENT] = {"tools.max_concurrent", TYPE_COUNT, STRICTER_NEITHER, .number = 2,
    .help = "Calls that run at once in a buffer; 0 for no limit."},
  [KEY_TOOL_MODULES] = {"tools.modules", TYPE_NAMES, STRICTER_UNKNOWN, KEY_NEEDS_TRUST,
    .help = "Lua modules that define more tools."},
  [KEY_BASH_SHELL] = {"tools.bash.shell", TYPE_STRING, STRICTER_UNKNOWN, KEY_NEEDS_TRUST, .string = "bash",
    .help = "The shell of the bash tool."},
  [KEY_BASH_CWD] = {"tools.bash.cwd", TYPE_PATH, STRICTER_NEITHER, .string = "urn:flemma:buffer:path",
    .help = "Where the bash tool starts."},
  [KEY_BASH_ENV] = {"tools.bash.env", TYPE_VARIABLES, STRICTER_UNKNOWN, KEY_NEEDS_TRUST,
    .help = "Variables added for the bash tool."},
  [KEY_OUTPUT_PATH_FORMAT] = {"tools.truncate.output_path_format", TYPE_STRING, STRICTER_UNKNOWN, KEY_NEEDS_TRUST,
    .string = "${TMPDIR:-/tmp}/flemma_{{ source }}_{{ path }}_{{ id }}.txt",
    .help = "Where the whole of a truncated output is saved."},
  [KEY_OTHER_TOOLS] = {"tools.*", TYPE_TABLES, STRICTER_UNKNOWN, KEY_NEEDS_TRUST,
    .help = "Options of a registered tool, under its name."},
};
// clang-format on

enum key_id schema_find(const char *name) {
  enum key_id key = 0;
  while (key < KEY_COUNT && !text_equal(schema[key].name, name)) {
    key++;
  }
  return key;
}

bool schema_is_group(const char *name) {
  for (enum key_id key = 0; key < KEY_COUNT; key++) {
    const char *rest = text_after(schema[key].name, name);
    if (rest && (*rest == '.' || !*name)) {
      return true;
    }
  }
  return false;
}

bool schema_is_list(enum key_id key) {
  return schema[key].type >= TYPE_WORDS && schema[key].type <= TYPE_APPROVALS;
}

const struct value *schema_default(struct arena *arena, enum key_id key) {
  switch (schema[key].type) {
  case TYPE_BOOLEAN:
    return value_boolean(arena, schema[key].number != 0);
  case TYPE_COUNT:
  case TYPE_SECONDS:
  case TYPE_AMOUNT:
  case TYPE_SIZE:
    return value_number(arena, schema[key].number);
  case TYPE_VARIABLES:
  case TYPE_CREDENTIALS:
  case TYPE_TABLES:
    return value_map(arena);
  default:
    return schema_is_list(key) ? value_from_strings(arena, schema[key].list) : value_string(arena, schema[key].string);
  }
}

bool schema_is_looser(enum key_id key, const struct value *value, const struct value *than) {
  switch (schema[key].stricter) {
  case STRICTER_TRUE:
    return than->boolean && !value->boolean;
  case STRICTER_FALSE:
    return value->boolean && !than->boolean;
  case STRICTER_LATER:
    return text_index(schema[key].list, value->string) < text_index(schema[key].list, than->string);
  case STRICTER_HIGHER:
    return value->number < than->number;
  case STRICTER_LOWER:
    return than->number > 0 && (value->number == 0 || value->number > than->number);
  default:
    return false;
  }
}

static const char *last_part(const char *name) {
  const char *dot = strrchr(name, '.');
  return dot ? dot + 1 : name;
}

const char *schema_nearest(struct arena *arena, const char *name, size_t *distance) {
  const char *nearest = NULL;
  *distance = SIZE_MAX;
  for (enum key_id key = 0; key < KEY_COUNT; key++) {
    char *candidate = text_copy(arena, schema[key].name);
    for (char *cut = candidate + strlen(candidate); cut; cut = strrchr(candidate, '.')) {
      *cut = '\0';
      /* The right name at the wrong depth is the commonest typo, and counts as one edit. */
      size_t edits = text_equal(last_part(name), last_part(candidate)) ? 1 : text_distance(name, candidate);
      if (edits < *distance && !text_ends_with(candidate, "*")) {
        *distance = edits;
        nearest = text_copy(arena, candidate);
      }
    }
  }
  return nearest;
}

const char *schema_short_name(enum key_id key) {
  const char *inner = text_after(schema[key].name, "sandbox.");
  return inner ? inner : schema[key].name;
}
