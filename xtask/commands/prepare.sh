# Install the test servers and Swift, and build the native libraries, ahead of ./x test
# shellcheck shell=bash
source xtask/kotlin/package.sh
source xtask/kotlin/checks.sh
source xtask/swift/toolchain.sh
# shellcheck disable=SC2034
NATIVE_FEATURES=test-hooks

node testkit/servers/real/install-all.ts >/dev/null
node testkit/servers/real/install-service.ts >/dev/null
build_native
use_swift
compile_for_phones >/dev/null
