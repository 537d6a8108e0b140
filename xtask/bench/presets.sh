# Six presets beside their servers' official clients, in four faults: [--only REGEX]
# shellcheck shell=bash
source bench/peers/install.sh
./x build >&2
node bench/presets/main.ts "$@"
