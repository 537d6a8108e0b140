# Many profile reads at once, beside applesauce's loader: [--profiles N] [--rtt MS] [--rounds N]
# shellcheck shell=bash
source bench/peers/install.sh
./x build >&2
node bench/profiles/main.ts "$@"
