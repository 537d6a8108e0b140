# Feed a real NATS stream to a group of workers, and kill the feeder and a worker
# shellcheck shell=bash
source xtask/commands/build.sh
exec node examples/broker/main.ts
