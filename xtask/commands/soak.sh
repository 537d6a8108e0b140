# Run all three protocols over real sockets under random faults: soak [--tight] [minutes, 20 by default] [seed]
# shellcheck shell=bash
./x build
node testkit/soak/main.ts "$@"
