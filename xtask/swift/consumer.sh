# Sets up projects outside the checkout that use the packed package. Sourced by the Swift scripts.
# shellcheck shell=bash

source "$ROOT/xtask/swift/package.sh"
source "$ROOT/xtask/swift/toolchain.sh"

# Packs the package in <directory>/dist/Restitch as a tagged git repository. The example beside it
# depends on it by path, and <directory>/consumer by URL and version.
assemble_projects() {
  local work=$1
  local git=(git -C "$work/dist/Restitch" -c user.name=restitch -c user.email=restitch@localhost
    -c commit.gpgsign=false -c tag.gpgsign=false -c core.compression=0 -c init.defaultBranch=main)
  mkdir "$work/dist"
  assemble_package "$work/dist/Restitch"
  "${git[@]}" init --quiet
  "${git[@]}" add --all
  "${git[@]}" commit --quiet --no-verify --message Release
  "${git[@]}" tag 0.2.0
  assemble_consumers "$work"
}

assemble_consumers() {
  local work=$1
  mkdir -p "$work/examples/swift"
  cp -R "$ROOT"/examples/swift/{Package.swift,Sources,Tests} "$work/examples/swift"
  cp -R "$ROOT/bindings-uniffi/swift/consumer" "$work"
  cp -R "$ROOT/examples/swift/Sources/Chat" "$work/consumer/Sources"
  mkdir "$work"/consumer/Sources/{Manual,Throughput}
  cp "$ROOT"/bench/swift/*.swift "$work/consumer/Sources/Throughput"
  node "$ROOT/xtask/swift/samples.ts" "$ROOT/docs/swift.md" "$work/consumer/Sources/Manual"
}

# swift_build <project> [options]. Its progress is shown only if it fails.
swift_build() {
  local project=$1
  shift
  "${IN_SWIFT[@]}" swift build --package-path "$project" --cache-path "$project/.cache" \
    "$@" >"$project/build.log" 2>&1 && return
  cat "$project/build.log" >&2
  return 1
}
