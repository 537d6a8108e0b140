# Serve a small React client for Nostr, on three real relays
# shellcheck shell=bash
source xtask/commands/build.sh
exec node examples/client/main.ts
