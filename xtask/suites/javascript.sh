# The npm package over real sockets: on Node with its own WebSocket and with `ws`, and on Bun.
# shellcheck shell=bash
./x build
node testkit/servers/real/install-all.ts >/dev/null
tests=bindings-wasm/test
# These mostly wait, so they run more at once than there are cores.
node_test() { node --disable-warning=ExperimentalWarning --test --test-concurrency=3 --test-timeout=600000 "$@"; }

node_test "testkit/{net,matrix,scenarios}/*.test.ts" "testkit/servers/**/*.test.ts" \
  "$tests/{nostr,jetstream,custom,presets,store,host,docs}/*.test.ts"
RESTITCH_TEST_SOCKET=ws node_test "$tests/nostr/{outages,bad-input}.test.ts" \
  "$tests/jetstream/{client,wires}.test.ts" "$tests/custom/{cursor,session}.test.ts"
bun test --timeout 120000 ./$tests/jetstream/{client,run,wires}.test.ts \
  ./$tests/custom/{cursor,latest,session,writes}.test.ts ./$tests/store/{faults,journal}.test.ts
node testkit/scenarios/run.ts -- bun testkit/scenarios/consumer.ts
