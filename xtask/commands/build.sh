# Build the npm package into lib/, unless it is up to date
# shellcheck shell=bash
build_if_stale() {
  cat Cargo.lock Cargo.toml package.json $(find .cargo core/src core/Cargo.toml bridge bindings-wasm protocols xtask/npm -type f \
    -not -path '*/generated/*' -not -path '*/test/*' | sort) | cksum >target/lib.wanted
  cmp -s target/lib.wanted lib/.built && return
  node xtask/npm/build.ts
  cp target/lib.wanted lib/.built
}
mkdir -p target
# Several test processes may ask at once.
if has flock; then (flock 9; build_if_stale) 9>target/lib.lock; else build_if_stale; fi
