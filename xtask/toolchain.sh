# Puts Rust with the wasm target, Node and the npm tools on PATH, installing what is missing.
# shellcheck shell=bash

# Programs that take minutes to build are kept per user, so that every checkout shares them.
export RESTITCH_CACHE=${RESTITCH_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/restitch}

has() { command -v "$1" >/dev/null 2>&1; }

# Runs the command unless it has succeeded before for this content of the input file.
once_per() (
  input=$1 stamp=$2
  shift 2
  # Two ./x at once must not both install.
  if has flock; then exec 8<"$input" && flock 8; fi
  cmp -s "$input" "$stamp" && return
  "$@" >&2 || return
  cp "$input" "$stamp"
)

# Puts a crate's program, given as name@version, on PATH.
cargo_tool() {
  export PATH=$RESTITCH_CACHE/tools/bin:$PATH
  [[ -x $RESTITCH_CACHE/tools/bin/${1%@*} ]] ||
    cargo install --quiet --debug --locked --root "$RESTITCH_CACHE/tools" "$1"
}

create_environment() {
  local conda=$1 prefix=$2
  echo "Installing the toolchain of environment.yml into $prefix"
  rm -rf "$prefix"
  if [[ $conda == micromamba ]]; then
    micromamba create --quiet --yes --prefix "$prefix" --file "$ROOT/environment.yml"
  else
    "$conda" env create --quiet --prefix "$prefix" --file "$ROOT/environment.yml"
  fi || return
  # conda-forge's Bun for Linux looks for SQLite under this name.
  [[ ! -e $prefix/lib/libsqlite3.so.0 ]] || ln -s libsqlite3.so.0 "$prefix/lib/sqlite3"
}

use_conda() {
  local conda prefix=$ROOT/.toolchain
  for conda in micromamba mamba conda; do
    has "$conda" || continue
    if once_per "$ROOT/environment.yml" "$prefix/.installed" create_environment "$conda" "$prefix"; then
      export PATH=$prefix/bin:$PATH
      return
    fi
  done
  return 1
}

use_rustup_and_node() {
  has rustup && has node && has npm || return
  node -e 'process.exit(process.features.typescript ? 0 : 1)' || return
  rustup target list --installed | grep -q wasm32-unknown-unknown ||
    rustup target add wasm32-unknown-unknown >&2
}

if [[ ${RESTITCH_TOOLCHAIN_READY:-} != "$ROOT" ]]; then
  if ! use_conda && ! use_rustup_and_node; then
    echo "restitch needs a toolchain. Install micromamba (https://mamba.readthedocs.io), or else" >&2
    echo "rustup with the wasm32-unknown-unknown target and Node 22.18 or later. Then run ./x again." >&2
    exit 1
  fi
  # npm has just installed the tools itself when it runs this as a lifecycle script.
  if [[ ${npm_lifecycle_event:-} != prepare ]]; then
    # The test servers are a package of their own, so that an install from git does not fetch them.
    for package in "$ROOT" "$ROOT/testkit/servers/presets"; do
      once_per "$package/package-lock.json" "$package/node_modules/.installed" \
        npm --prefix "$package" ci --ignore-scripts --no-audit --no-fund --loglevel error
    done
  fi
  export PATH=$PATH:$ROOT/node_modules/.bin RESTITCH_TOOLCHAIN_READY=$ROOT
fi
