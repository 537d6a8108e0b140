# Bytes and CPU time per Jetstream event, with zstd, with permessage-deflate and with neither: [--rounds N]
# shellcheck shell=bash
./x build >&2
node bench/compression/main.ts "$@"
