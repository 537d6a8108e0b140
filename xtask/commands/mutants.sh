# Count the core's mutants that the Rust tests catch: mutants [--only regex] [--tests regex] [--missed] [--budget seconds]
# shellcheck shell=bash
cargo_tool cargo-mutants@27.1.0
node xtask/mutants/main.ts "$@"
