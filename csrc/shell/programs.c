#include "shell/programs.h"

enum { READS = 0, WRITES = EFFECT_WRITES, NETWORK = EFFECT_NETWORK, UNKNOWN = EFFECT_UNKNOWN, BOTH = WRITES | NETWORK };

#define NODE_MANAGERS "npm pnpm yarn bun"
#define SYSTEM_MANAGERS "apt apt-get aptitude dnf yum zypper apk brew port snap flatpak conda mamba micromamba"
#define DATABASE_CLIENTS "psql mysql mariadb"

/* Options whose value could be taken for a verb, a path or more options. */
static const struct {
  const char *names, *options;
} valued[] = {
    {"git", "-C -c -e -m -o --git-dir --work-tree --namespace --exclude --message --push-option --format --sort"},
    {NODE_MANAGERS, "-C --prefix --cwd --dir --filter --workspace"},
    {"docker podman kubectl helm", "-n -H --context --host --namespace --kubeconfig"},
    {"sed", "-e -f --expression --file"},
    {"perl ruby", "-e -E -I -M -m -r"},
    {"awk gawk", "-F -f -v"},
    {"sort", "-k -t -S -T"},
    {"tar", "-f -C"},
    {"curl", "-A -H -X -b -d -e -u -w -o"},
    {"wget", "-O"},
    {"rsync", "-e --exclude --include"},
    {"python python3", "-m -c -W -X"},
};

/* The first row that applies decides. A program with no row is unknown. */
static const struct program programs[] = {
    {"rm", NULL, WRITES, "-r -R --recursive", .treasure = treasure_in_operands, .reason = "deletes"},
    {"find", NULL, WRITES, .treasure = treasure_found, .reason = "deletes"},
    {"rsync", NULL, WRITES, "--delete", .treasure = treasure_at_destination, .reason = "deletes from"},
    {"mv", NULL, WRITES, .treasure = treasure_in_sources, .reason = "moves away"},
    {"chmod chown chgrp", NULL, WRITES, "-R --recursive", .treasure = treasure_beyond_workspace,
     .reason = "changes who may use"},
    {"mkfs mke2fs mkswap mkdosfs newfs wipefs blkdiscard shred tee", NULL, WRITES, .when = names_a_disk,
     .reason = "erases a disk"},
    {"fdisk sfdisk parted", NULL, READS, "-l --list"},
    {"fdisk sfdisk cfdisk gdisk sgdisk parted", NULL, WRITES, .when = names_a_disk, .reason = "repartitions a disk"},
    {"cryptsetup", "luksFormat luksErase erase", WRITES, .reason = "erases a disk"},
    {"diskutil", "eraseDisk eraseVolume zeroDisk", WRITES, .reason = "erases a disk"},
    {"dd", NULL, WRITES, .when = dd_writes_a_disk, .reason = "overwrites a disk"},
    {"cp", NULL, WRITES, .when = ends_with_a_disk, .reason = "overwrites a disk"},
    {"shutdown reboot halt poweroff", NULL, WRITES, .reason = "stops the machine"},
    {"systemctl", "reboot halt poweroff", WRITES, .reason = "stops the machine"},
    {"kill", NULL, WRITES, .when = signals_everything, .reason = "kills every process"},
    {"crontab", NULL, WRITES, "-r", .reason = "deletes the crontab"},
    {DATABASE_CLIENTS, NULL, BOTH, .when = drops_data, .reason = "drops a database or table"},
    {"dropdb", NULL, BOTH, .reason = "drops a database or table"},
    {"terraform tofu pulumi", "destroy", BOTH, .reason = "destroys infrastructure"},
    {"gh glab", "repo", NETWORK, .objects = "delete", .reason = "deletes a remote repository"},

    {"git", "push", NETWORK, "-n --dry-run"},
    {"git", "push", BOTH, "-f --force --mirror", .reason = "overwrites a remote's history"},
    {"git", "push", BOTH, "-d --delete --prune", .reason = "deletes a remote branch"},
    {"git", "push", BOTH, .when = refspec_overwrites, .reason = "overwrites a remote's history"},
    {"git", "reset", WRITES, "--hard", .reason = "discards uncommitted changes"},
    {"git", "checkout restore", WRITES, .when = restores_the_tree, .reason = "discards uncommitted changes"},
    {"git", "checkout switch", WRITES, "-f --force --discard-changes", .reason = "discards uncommitted changes"},
    {"git", "clean", READS, "-n --dry-run"},
    {"git", "clean", WRITES, "-f --force", .when = covers_the_tree, .reason = "deletes untracked files"},
    {"git", "stash", WRITES, .objects = "clear", .reason = "deletes every stash"},
    {"git", "reflog", WRITES, .objects = "expire", .reason = "deletes the record of lost commits"},
    {"git", "filter-branch filter-repo", WRITES, .reason = "rewrites the whole history"},
    {"git", "push pull fetch clone", BOTH},
    {"git", "ls-remote send-email", NETWORK},
    {"git", "remote submodule lfs", BOTH, .objects = "update prune fetch pull push"},
    {"git", "submodule", BOTH, .objects = "add"},
    {"git", "stash remote submodule worktree notes reflog config", READS,
     .objects = "list show status summary get get-url"},
    {"git", "config", WRITES, "--unset --unset-all --remove-section --edit"},
    {"git", "config", READS, "-l --list --get --get-all --get-regexp"},
    {"git", "config symbolic-ref", READS, .when = has_no_value},
    {"git", "branch", WRITES, "-m -u --set-upstream-to --unset-upstream"},
    {"git", "branch tag", READS, "-l --list --contains --merged --no-merged --points-at"},
    {"git", "branch tag remote submodule reflog", READS, .when = has_no_object},
    {"git", "apply", READS, "--check --stat --numstat"},
    {"git", "diff log show", WRITES, "--output"},
    {"git",
     "status log diff show blame annotate grep describe shortlog whatchanged rev-parse rev-list ls-files ls-tree "
     "cat-file show-ref show-branch for-each-ref merge-base name-rev diff-tree diff-files diff-index range-diff cherry "
     "check-ignore check-attr count-objects fsck verify-commit verify-tag var version help",
     READS},
    {"git",
     "add am apply bisect branch checkout cherry-pick clean commit config format-patch gc init merge mv notes prune "
     "rebase reflog remote repack reset restore revert rm sparse-checkout stash submodule switch symbolic-ref tag "
     "update-index update-ref worktree",
     WRITES},
    {"git", NULL, READS, .when = has_no_operand},

    {NODE_MANAGERS " pip pip3 uv pipx poetry cargo go gem bundle composer make cmake ninja cc gcc g++ clang rustc "
                   "python python3 node ruby perl java curl wget docker podman",
     NULL, READS, "--version --help", .when = has_no_operand},
    {NODE_MANAGERS " pip pip3 uv pipx poetry pdm cargo go gem bundle composer luarocks rustup " SYSTEM_MANAGERS,
     "install i ci add update upgrade dist-upgrade sync lock download fetch get require create dlx publish", BOTH},
    {NODE_MANAGERS " pip pip3 cargo gem", "view info search audit outdated login whoami", NETWORK},
    {NODE_MANAGERS " pip pip3 poetry cargo go gem bundle " SYSTEM_MANAGERS,
     "ls list show freeze why tree metadata env version doc help search info", READS},
    {NODE_MANAGERS " pip pip3 uv pipx poetry cargo go gem " SYSTEM_MANAGERS,
     "uninstall remove rm purge autoremove prune link init new build clean fmt fix generate venv", WRITES},
    {"uv", "pip tool", BOTH, .objects = "install sync"},
    {"go", "mod", BOTH, .objects = "download tidy vendor"},
    {"yarn", NULL, BOTH, .when = has_no_operand},
    {"docker podman", "pull push build login", BOTH},
    {"docker podman", "ps images inspect logs version info", READS},
    {"docker podman", NULL, WRITES | UNKNOWN},
    {"systemctl", "status show cat list-units is-active is-enabled", READS},

    {"curl", NULL, BOTH, "-o -O --output --remote-name", .when = downloads_to_a_file},
    {"wget", NULL, BOTH, .when = downloads_to_a_file},
    {"rsync", NULL, BOTH, .when = names_a_remote},
    {"scp sftp ftp lftp aria2c", NULL, BOTH},
    {"curl wget http https xh ssh mosh telnet nc ncat netcat socat ping ping6 traceroute mtr dig host nslookup whois "
     "nmap gh glab hub aws gcloud gsutil az kubectl helm terraform tofu pulumi mail sendmail " DATABASE_CLIENTS,
     NULL, NETWORK},

    {"sed yq", NULL, WRITES, "-i --in-place --inplace"},
    {"perl ruby gawk", NULL, WRITES, "-i"},
    {"sort", NULL, WRITES, "-o --output"},
    {"find", NULL, WRITES, .when = find_writes},
    {"tee", NULL, WRITES, .when = names_a_file},
    {"dd", NULL, WRITES, .when = dd_writes_a_file},
    {"tar", NULL, READS, .when = tar_only_lists},
    {"unzip", NULL, READS, "-l -p -t"},
    {"gzip gunzip bzip2 bunzip2 xz unxz zstd", NULL, READS, "-c -l -t --stdout --list --test"},
    {"gzip gunzip bzip2 bunzip2 xz unxz zstd", NULL, READS, .when = has_no_operand},
    {"make ninja", NULL, READS, "-n --dry-run"},
    {"crontab kill", NULL, READS, "-l"},
    {"make gmake cmake ninja meson mvn gradle bazel", NULL, WRITES | UNKNOWN},
    {"rm rmdir unlink mv cp ln link mkdir mktemp mkfifo mknod touch truncate shred install chmod chown chgrp chattr "
     "setfacl patch rename split csplit rsync tar zip unzip gzip gunzip bzip2 bunzip2 xz unxz zstd cc c++ gcc g++ "
     "clang clang++ ld ar strip rustc javac mkfs mke2fs mkswap kill pkill killall systemctl service crontab",
     NULL, WRITES},

    {": [ alias break cd continue declare dirs echo exit export false getopts hash let local mapfile popd printf "
     "pushd pwd read readarray readonly return set shift shopt test trap true type typeset ulimit umask unset wait",
     NULL, READS},
    {"ack ag awk base32 base64 basename bat bc cal cat cksum cloc cmp column comm cut date dd df diff dirname du egrep "
     "expand expr fd fgrep file find fmt fold free gawk getconf getent grep groups head hexdump hostname id join jq "
     "ldd less locale locate ls lsblk lscpu lsof man md5sum more nl nm nproc objdump od paste pgrep printenv ps "
     "readelf readlink realpath rev rg sed seq sha1sum sha256sum sha512sum shasum shuf sleep sort stat strings tac "
     "tail tee tput tr tree tty uname uniq uptime wc whereis which whoami xxd yes yq zcat zgrep command env nice xargs",
     NULL, READS},
};

static bool applies(const struct program *row, const char *name, const struct program_call *call) {
  const struct arguments *arguments = &call->arguments;
  return among(row->names, name) && (!row->verbs || among(row->verbs, arguments_operand(arguments, 0))) &&
         (!row->objects || among(row->objects, arguments_operand(arguments, 1))) &&
         (!row->options || arguments_find(arguments, row->options)) && (!row->when || row->when(call));
}

static struct program_call call_of(const struct places *places, const struct command *command, const char *name) {
  const char *options = NULL;
  for (size_t i = 0; i < COUNT_OF(valued); i++) {
    options = among(valued[i].names, name) ? valued[i].options : options;
  }
  return (struct program_call){command, places, arguments_read(places->arena, command, options, false)};
}

struct conduct program_conduct(const struct places *places, const struct command *command) {
  const char *name = text_after(command_name(command), "mkfs.") ? "mkfs" : command_name(command);
  struct program_call call = call_of(places, command, name);
  const struct argument *module = text_after(name, "python") ? arguments_find(&call.arguments, "-m") : NULL;
  if (module && module->value.text && text_equal(module->value.text, "pip")) {
    name = "pip";
  }
  for (const struct program *row = programs; row < programs + COUNT_OF(programs); row++) {
    if (!applies(row, name, &call)) {
      continue;
    }
    if (!row->treasure) {
      return (struct conduct){row->effects, row->reason};
    }
    const char *treasure = row->treasure(&call);
    if (treasure) {
      return (struct conduct){row->effects, text_format(places->arena, "%s %s", row->reason, treasure)};
    }
  }
  return (struct conduct){command->handover == HANDOVER_NONE ? UNKNOWN : READS};
}
