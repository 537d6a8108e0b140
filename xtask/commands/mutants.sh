# Change the core in small ways, and list those that no test notices: mutants [arguments of cargo-mutants]
# shellcheck shell=bash
# conda-forge has no build of it.
cargo_tool cargo-mutants@27.1.0
cargo mutants --package restitch-core "$@"
