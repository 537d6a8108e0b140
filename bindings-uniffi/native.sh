# Builds the native library and generates its glue. Sourced by the Swift and Kotlin scripts.
# shellcheck shell=bash

NATIVE_TARGET_DIR=${CARGO_TARGET_DIR:-$ROOT/target}
# Holds librestitch_uniffi.a and the shared library for this machine, after build_native.
NATIVE_DIR=$NATIVE_TARGET_DIR/native
NATIVE_SHARED=$NATIVE_DIR/librestitch_uniffi.$([[ $OSTYPE == darwin* ]] && echo dylib || echo so)

# The suites set this to test-hooks, and keep what they pack out of dist.
NATIVE_FEATURES=

build_native() {
  cargo build --quiet --locked --package restitch-uniffi --profile native --features "$NATIVE_FEATURES" "$@"
}

# generate_glue <kotlin|swift> <directory>, after build_native.
generate_glue() {
  cargo run --quiet --locked --manifest-path "$ROOT/bindings-uniffi/bindgen/Cargo.toml" \
    --target-dir "$RESTITCH_CACHE/uniffi-bindgen" -- \
    generate "$NATIVE_SHARED" --language "$1" --out-dir "$2" --no-format
}
