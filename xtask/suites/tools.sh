# The tests of the import check.
# shellcheck shell=bash
cargo test --quiet --locked --package xtask --profile tool --features check-imports --bin check-imports
