# CPU time and memory at ten times the size: [--only regex] [--factor|subscriptions|topics|writes|events|rounds N]...
# shellcheck shell=bash
./x build >&2
node bench/scaling/main.ts "$@"
