# The steps of the Kotlin suite, after the consumer is built. Each runs in the consumer's `checks` module.
# shellcheck shell=bash

run_ktlint() {
  local jar=("$PWD"/target/ktlint/*.jar)
  (cd "$ROOT" && java "${SHORT_RUN[@]}" -jar "${jar[0]}" --editorconfig "$KOTLIN_SOURCE/.editorconfig" "$@" \
    {bindings-uniffi,examples,bench}'/kotlin/**/*.kt' '!**/target/**' '!**/build/**')
}

# test_with_gradle <repository> <project directory>
test_with_gradle() {
  use_gradle
  # With the compiler in Gradle's own process, no daemon outlives the build.
  JAVA_OPTS="${SHORT_RUN[*]} -Xmx1g" gradle --no-daemon --console plain --project-dir "$2" \
    --gradle-user-home "$RESTITCH_CACHE/gradle-home" "-Dorg.gradle.jvmargs=${SHORT_RUN[*]} -Xmx1g" \
    -Pkotlin.compiler.execution.strategy=in-process "-Prestitch.repository=$1" test
  grep --no-filename --only-matching 'tests="[1-9].*errors="0"' "$2"/build/test-results/test/*.xml
}

# run_scenarios <class path> <pattern>
run_scenarios() {
  node --test-reporter=spec "$ROOT/testkit/scenarios/run.ts" --only "$2" -- \
    java "${SHORT_RUN[@]}" -cp "$1" checks.ScenarioConsumerKt
}

# Writes target/shrunk.jar with the rules that the jars carry, which is where R8 finds them.
shrink() {
  local jar home inputs=()
  home=$(java -XshowSettings:properties -version 2>&1 | sed -n 's/^ *java.home = //p')
  mkdir target/rules
  for jar in "$PWD"/target/app/*.jar; do
    (cd target/rules && jar --extract --file "$jar" META-INF/proguard/)
    inputs+=(-injars "$jar(!META-INF/MANIFEST.MF,!META-INF/versions/**,!**.kotlin_module,!module-info.class)")
  done
  cat ../app.pro target/rules/META-INF/proguard/*.pro >target/all.pro
  java "${SHORT_RUN[@]}" -cp 'target/tools/*' proguard.ProGuard @target/all.pro "${inputs[@]}" \
    -injars 'target/classes(!bench/**,**.class)' -injars 'target/test-classes(!**/Api*,!**/Example*,!**/Programs*,!**/PlainSockets*,!**/Leaks*,!**/Fakes*,!**/DeviceState*,checks/**)' \
    -libraryjars target/tools/junit.jar -libraryjars target/tools/hamcrest-core.jar \
    -libraryjars "$home/jmods/(java.*.jmod,jdk.unsupported.jmod;!**.jar;!module-info.class)" \
    -outjars target/shrunk.jar
  # Or the tests that follow would prove nothing.
  [[ $(jar --list --file target/shrunk.jar) != *dev/restitch/nostr/NostrClient.class* ]]
}

run_shrunk_tests() {
  java "${SHORT_RUN[@]}" "-Drestitch.checkout=$ROOT" \
    -cp target/shrunk.jar:target/tools/junit.jar:target/tools/hamcrest-core.jar \
    org.junit.runner.JUnitCore checks.{Binary,Delivery,Failures,Protocols}Test
}

# There is no linker for these targets here, and a static library needs none.
compile_for_phones() {
  local target
  for target in aarch64-apple-ios aarch64-linux-android; do
    [[ -d $(rustc --print target-libdir --target "$target") ]] || rustup target add "$target"
    cargo rustc --quiet --locked --lib --manifest-path "$ROOT/bindings-uniffi/Cargo.toml" \
      --crate-type staticlib --target "$target" \
      --profile tool --config profile.tool.package.restitch-core.opt-level=0 --target-dir "$NATIVE_TARGET_DIR/phones"
  done
  ls "$NATIVE_TARGET_DIR"/phones/aarch64-{apple-ios,linux-android}/tool/librestitch_uniffi.a
}

# With this machine's own linker, in place of the NDK's.
test_alignment_check() {
  [[ $OSTYPE == linux* ]] || return 0
  local bytes
  for bytes in 4096 16384; do
    cc -shared -x c /dev/null "-Wl,-z,max-page-size=$bytes" -o "target/$bytes.so"
  done
  check_page_alignment readelf target/16384.so
  [[ $(check_page_alignment readelf target/4096.so 2>&1) == *"aligned to 4096 bytes"* ]]
}
