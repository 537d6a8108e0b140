# Replicas on a real PostgreSQL, and the broker example on a real nats-server.
# shellcheck shell=bash
./x build
node testkit/servers/real/install-service.ts >/dev/null
# These mostly wait for leases to run out, so they all run at once.
node --test --test-concurrency=5 --test-timeout=600000 "bindings-wasm/test/service/*.test.ts"
