# The packed Kotlin library, from a project outside the checkout, and the core for both phones.
# shellcheck shell=bash
source xtask/kotlin/package.sh
source xtask/kotlin/checks.sh
# shellcheck disable=SC2034
NATIVE_FEATURES=test-hooks

step() {
  local started=$SECONDS
  "$@"
  echo "-- $1 took $((SECONDS - started)) s"
}

project=$(mktemp -d)
trap 'rm -rf "$project"' EXIT
use_actionlint
actionlint .github/workflows/*.yml
step build_native
step pack_repository "$project/maven"
assemble_consumer "$project"
step build_against "$project/maven" "$project" test
step test_with_gradle "$project/maven" "$project/example/chat"

cd "$project/checks" || exit
step run_ktlint
step run_scenarios "$PWD/target/classes:$PWD/target/app/*" .
step shrink
step run_shrunk_tests
step run_scenarios "$PWD/target/shrunk.jar" "kill and resume"
step test_alignment_check
step compile_for_phones
