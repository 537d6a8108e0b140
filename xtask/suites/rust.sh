# The crate `restitch`: natively, in Chromium, and from a git URL.
# shellcheck shell=bash
source xtask/npm/chromium.sh
target=${CARGO_TARGET_DIR:-target}

# The install is mostly waiting, so it runs beside the build.
ensure_chromium &
installing_chromium=$!
# This builds the examples too, which the tests below run.
cargo test --locked --package restitch --features zstd
cargo build --quiet --locked --package restitch --example page --profile tool \
  --target wasm32-unknown-unknown --no-default-features --features nostr,custom
cargo run --quiet --locked --package xtask --profile tool -- \
  "$target/wasm32-unknown-unknown/tool/examples/page.wasm" "$target/rust-page"
node --input-type=module -e '
  import { installRustNostr } from "./testkit/servers/real/rust-nostr.ts";
  await installRustNostr();'

node testkit/scenarios/run.ts -- "$target/debug/examples/scenario-consumer"
wait "$installing_chromium"
node --test --test-concurrency=2 "bindings-rust/tests/end-to-end/*.test.ts"
