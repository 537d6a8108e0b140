# Check the core's imports, and run rustfmt, clippy, prettier, eslint, tsc, gofmt and go vet
# shellcheck shell=bash
cargo run --quiet --locked --package xtask --profile tool --features check-imports --bin check-imports -- core/src
./x build
cargo fmt --all --check
cargo fmt --check --manifest-path testkit/relay/Cargo.toml
cargo fmt --check --manifest-path fuzz/Cargo.toml
cargo clippy --quiet --locked --workspace --all-targets --all-features -- -D warnings
cargo clippy --quiet --locked --package restitch --lib --example page --target wasm32-unknown-unknown \
  -- -D warnings
# Checking needs none of libFuzzer's C++.
CUSTOM_LIBFUZZER_PATH=target/libunused.a cargo clippy --quiet --locked --manifest-path fuzz/Cargo.toml \
  --target-dir target -- -D warnings
prettier --log-level warn --check '**/*.{ts,tsx,js,mjs,cjs}'
eslint .
tsc --project . --strict
go_bin=$(node --input-type=module -e '
  import { installGo } from "./testkit/servers/real/go.ts";
  console.log(await installGo());')
# gofmt succeeds whatever it finds, so its output decides.
unformatted=$("$go_bin/gofmt" -d testkit/khatru testkit/centrifuge 2>&1) || true
if [[ -n $unformatted ]]; then
  echo "$unformatted" >&2
  exit 1
fi
# Vetting needs none of SQLite's C.
for module in testkit/khatru testkit/centrifuge; do
  CGO_ENABLED=0 "$go_bin/go" vet -C "$module" -buildvcs=false .
done
