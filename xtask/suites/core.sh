# The Rust tests of the engine, the simulator, the bridge, the stores and the native library.
# shellcheck shell=bash
cargo test --locked --workspace --exclude xtask --exclude restitch-wasm --exclude restitch
