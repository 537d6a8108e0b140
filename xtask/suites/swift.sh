# The packed Swift package, from projects outside the checkout.
# With UPDATE_API=1, a change of the public API is recorded instead of refused.
# shellcheck shell=bash
source xtask/swift/consumer.sh
# shellcheck disable=SC2034
NATIVE_FEATURES=test-hooks

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
built=$work/consumer/.build/debug

step() {
  local started=$SECONDS
  "$@"
  echo "-- $1 took $((SECONDS - started)) s"
}

lint_swift() {
  "${IN_SWIFT[@]}" swift format lint --strict --recursive --configuration bindings-uniffi/swift/.swift-format \
    bindings-uniffi/swift examples/swift/{Package.swift,Sources,Tests} bench/swift
  if grep -rniE 'unsafe|unchecked|preconcurrency|assumeIsolated' \
    "$work"/consumer/Sources/{MainActorApp,Manual} "$work"/examples/swift/{Sources,Tests}; then
    echo "App code must need no escape from Swift's concurrency checks." >&2
    return 1
  fi
}

# SwiftPM hides the warnings of a dependency by URL, so this is the build that finds the package's.
build_example() {
  swift_build "$work/examples/swift" --build-tests -Xswiftc -warnings-as-errors \
    -Xswiftc -emit-symbol-graph -Xswiftc -emit-symbol-graph-dir -Xswiftc "$work/symbols"
}

compare_api() {
  local recorded=bindings-uniffi/swift/api.txt
  node xtask/swift/api.ts "$work/symbols" Restitch RestitchAPI RestitchUI RestitchTesting >"$work/api.txt"
  [[ -z ${UPDATE_API:-} ]] || cp "$work/api.txt" "$recorded"
  diff -u "$recorded" "$work/api.txt" && return
  echo "The public API changed. A line with - breaks apps. If that is meant: UPDATE_API=1 ./x test swift" >&2
  return 1
}

run_example() {
  RESTITCH_EXAMPLE=$(printf '%s\n' "${IN_SWIFT[@]}" "$work/examples/swift/.build/debug/Notes") \
    node --test xtask/swift/example.test.ts
}

run_example_tests() {
  local tests=("$work"/examples/swift/.build/debug/*.xctest)
  if grep -rq uniffi "${tests[@]}"; then
    echo "Tests on the fakes must not link the native library." >&2
    return 1
  fi
  "${IN_SWIFT[@]}" swift test --skip-build --package-path "$work/examples/swift" \
    --cache-path "$work/examples/swift/.cache"
}

run_checks() {
  node xtask/swift/stage.ts "${IN_SWIFT[@]}" swift test --skip-build --package-path "$work/consumer" \
    --cache-path "$work/consumer/.cache"
}

# run_scenarios <transport> <pattern>
run_scenarios() {
  node testkit/scenarios/run.ts --only "$2" -- "${IN_SWIFT[@]}" "$built/Scenario" "$1"
}

step use_swift
step assemble_projects "$work"
step lint_swift
step build_example
step compare_api
step run_example
step run_example_tests
step swift_build "$work/consumer" --build-tests
step run_checks
step run_scenarios test .
step run_scenarios urlsession .
step node bench/swift/main.ts --events 500 --rounds 1 -- "${IN_SWIFT[@]}" "$built/Throughput"
