#!/bin/sh
# What runs inside the build's containers. Values arrive as files in given/, and a step's answer leaves on descriptor 3,
# which is its caller's stdout; whatever else is printed is progress.
#
#   steps.sh STEP
set -eu
exec 3>&1 1>&2
umask 022

recipe=/tmp/recipe
given=$recipe/given
agents=/usr/local/lib/agents
record=/usr/local/share/flemma-sandbox
scratch=$(mktemp -d)
export HOME="$scratch" LC_ALL=C DEBIAN_FRONTEND=noninteractive PATH="$PATH:/usr/local/bin:/usr/sbin:/sbin"

has() { command -v "$1" >/dev/null; }

# A slim base trusts no authority, and none trusts a company's proxy, so the host's are added while we build.
trust_host() {
  [ -s "$given/authorities" ] || return 0
  cat "$given/authorities" /etc/ssl/certs/ca-certificates.crt >"$scratch/authorities" 2>/dev/null || true
  chmod 755 "$scratch" # apt downloads as another user
  export SSL_CERT_FILE="$scratch/authorities" NODE_EXTRA_CA_CERTS="$scratch/authorities"
}

run_apt() {
  if [ -n "$snapshot" ]; then # a snapshot's Release file has long expired
    set -- -o Dir::Etc::SourceList="$snapshot" -o Dir::Etc::SourceParts=/dev/null -o Acquire::Check-Valid-Until=false "$@"
  fi
  apt-get -q -y -o Acquire::Retries=3 -o APT::Update::Error-Mode=any -o APT::Cmd::Pattern-Only=true \
    ${SSL_CERT_FILE:+-o "Acquire::https::CaInfo=$SSL_CERT_FILE"} "$@"
}

install_debian() {
  snapshot=
  [ ! -s "$given/sources.list" ] || snapshot=$given/sources.list
  if ! run_apt update; then
    [ -n "$snapshot" ] || exit 1
    [ -s "$given/may-float" ] || {
      echo "The snapshot cannot be read. Try again, or correct image.snapshot."
      [ ! -s "$given/upgrade" ] || echo "With image.allow_floating = true, apt's own sources would be used."
      exit 1
    }
    snapshot=
    echo "The snapshot cannot be read, so apt's own sources are used."
    mkdir -p "$record"
    : >"$record/floated"
    run_apt update
  fi
  [ ! -s "$given/upgrade" ] || run_apt upgrade
  while read -r package; do set -- "$@" "$package"; done <"$given/packages"
  run_apt install --no-install-recommends --allow-downgrades "$@"
}

use_npm() {
  trust_host
  mkdir -p "$agents/npm"
  cd "$agents/npm"
  cp "$given/package.json" .
  export npm_config_update_notifier=false npm_config_audit=false npm_config_fund=false npm_config_cache="$scratch/npm"
  if [ -s "$given/registry" ]; then
    npm_config_registry=$(cat "$given/registry")
    export npm_config_registry
  fi
}

# Puts uv in the directory $2, from the wheel in the directory $1.
unpack_uv() {
  cd "$1"
  sha256sum --check --quiet "$given/uv.sha256" || {
    echo "The wheel of uv does not have the checksum that it was published with."
    exit 1
  }
  if has unzip; then unzip -q uv.whl -d "$scratch/uv"; else python3 -m zipfile -e uv.whl "$scratch/uv"; fi
  install -m 755 "$scratch"/uv/*.data/scripts/uv* "$2"
}

use_uv() {
  trust_host
  unpack_uv /tmp/fetched /usr/local/bin
  UV_DEFAULT_INDEX=$(cat "$given/index")
  export UV_DEFAULT_INDEX UV_NO_CONFIG=1 UV_PYTHON_DOWNLOADS=never UV_LINK_MODE=copy
}

step_survey() {
  has dpkg-query || {
    echo "The base has no dpkg; it must be Debian, or a system derived from it."
    exit 1
  }
  # shellcheck source=/dev/null
  . /etc/os-release
  echo "architecture $(dpkg --print-architecture)"
  echo "distribution ${ID-}"
  echo "suite ${VERSION_CODENAME-}"
  for program in npm python3 unzip; do
    if has $program; then echo "has $program"; fi
  done
  if has gcc && [ "$(gcc -print-file-name=libseccomp.a)" != libseccomp.a ]; then echo "has toolchain"; fi
  if [ -e "$record/floated" ]; then echo "has floated"; fi
  dpkg-query --show --showformat '${db:Status-Status} ${binary:Package} ${Version}\n'
} >&3

step_system() {
  trust_host
  install_debian
  apt-get clean
  rm -rf "$recipe" "$scratch" /var/lib/apt/lists/*
}

step_resolve_npm() {
  use_npm
  [ ! -s "$given/cutoff" ] || set -- --before "$(cat "$given/cutoff")"
  npm install --package-lock-only --lockfile-version=3 --ignore-scripts "$@"
  node "$recipe/npm.js" audit "$(command -v npm)" "$given/cutoff" >&3
}

step_fetch_npm() {
  use_npm
  node "$recipe/npm.js" address "$given/npm.json" >package-lock.json
  npm ci --ignore-scripts --loglevel=http # a line for each download, as progress
  node "$recipe/npm.js" check "$given/npm.json"
  tar -C "$agents" -c npm >&3
}

step_resolve_python() {
  use_uv
  [ ! -s "$given/cutoff" ] || set -- --exclude-newer "$(cat "$given/cutoff")"
  uv pip compile --quiet --generate-hashes --only-binary :all: --no-annotate --no-header \
    --output-file "$scratch/requirements.txt" "$@" "$given/python.in"
  cat "$scratch/requirements.txt" >&3
}

step_fetch_python() {
  use_uv
  uv venv --quiet "$agents/python"
  uv pip install --python "$agents/python" --require-hashes --no-deps --only-binary :all: -r "$given/python.txt"
  tar -C "$agents" -c python >&3
}

link_python_programs() {
  sed 's/==.*//' "$given/python.in" | xargs "$agents/python/bin/python" -I -c '
import importlib.metadata, sys
for name in sys.argv[1:]:
    for entry in importlib.metadata.distribution(name).entry_points:
        if entry.group == "console_scripts":
            print(entry.name)' >"$scratch/programs"
  while read -r program; do ln -sf "$agents/python/bin/$program" /usr/local/bin/; done <"$scratch/programs"
}

step_finish() {
  mkdir -p "$agents" "$record" /usr/local/bin
  [ ! -e "$recipe/fetched/uv.whl" ] || unpack_uv "$recipe/fetched" /usr/local/bin
  if [ -e "$recipe/fetched/npm.tar" ]; then
    tar -C "$agents" --no-same-owner -xf "$recipe/fetched/npm.tar"
    use_npm
    node "$recipe/npm.js" scripts
    node "$recipe/npm.js" link /usr/local/bin
    rm -f package-lock.json node_modules/.package-lock.json # they hold the registry's address
  fi
  if [ -e "$recipe/fetched/python.tar" ]; then
    tar -C "$agents" --no-same-owner -xf "$recipe/fetched/python.tar"
    link_python_programs
  fi
  chmod -R a+rX,go-w "$agents"
  install -m 644 "$given/lock.json" "$record"
  printf '[core]\n\thooksPath = /dev/null\n[safe]\n\tdirectory = *\n' >>/etc/gitconfig
  cd /
  rm -rf "$recipe" "$scratch" "$record/floated"
  find / -xdev -type f -perm /6000 -exec chmod ug-s {} +
}

step_enter() {
  trust_host
  [ ! -s "$given/packages" ] || install_debian
  cd /tmp/sources
  echo "Compiling flemma-sandbox-enter"
  find . -name '*.c' -exec sh -c 'gcc -std=c11 -O2 -D_GNU_SOURCE -fstack-protector-strong -I. -pthread -static -o "$0" "$@" -lseccomp' \
    "$scratch/enter" {} +
  cat "$scratch/enter" >&3
}

"step_$1"
