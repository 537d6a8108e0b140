# Play fault schedules on virtual time: sim <nostr|jetstream|custom|wires> [count, 100,000 by default] [first seed]
# shellcheck shell=bash
cargo run --quiet --release --package restitch-sim -- "$@"
