# Builds the Maven repository and projects that use it. Sourced by the Kotlin scripts.
# shellcheck shell=bash

source "$ROOT/bindings-uniffi/native.sh"
source "$ROOT/xtask/kotlin/toolchain.sh"
source "$ROOT/xtask/kotlin/android.sh"

KOTLIN_SOURCE=$ROOT/bindings-uniffi/kotlin

# The directory of a jar in which JNA looks for this machine's library.
jna_platform() {
  local cpu
  cpu=$(uname -m | sed 's/x86_64/x86-64/; s/arm64/aarch64/')
  echo "$(uname -s | tr '[:upper:]' '[:lower:]')-$cpu"
}

# pack_repository <directory>
pack_repository() {
  local repository=$1 natives ndk_tools
  ndk_tools=$(find_ndk_tools)
  use_jdk_and_maven
  build_native
  rm -rf "$repository" "$KOTLIN_SOURCE"/{core,test,jvm,android}/target
  generate_glue kotlin "$KOTLIN_SOURCE/core/target/glue"
  natives=$KOTLIN_SOURCE/jvm/target/natives/$(jna_platform)
  mkdir -p "$natives"
  cp "$NATIVE_SHARED" "$natives"
  maven "$WARNINGS_ONLY" --file "$KOTLIN_SOURCE/pom.xml" deploy "-DaltDeploymentRepository=dist::file://$repository" >&2

  if [[ -n $ndk_tools ]]; then
    build_android_libraries "$ndk_tools" "$KOTLIN_SOURCE/android/target/aar/jni"
    publish_aar "$KOTLIN_SOURCE/android/target/aar" "$repository" >&2
  else
    echo "restitch-android is left out. To add it, set ANDROID_NDK_HOME." >&2
  fi
}

# build_against <repository> <project directory> <Maven argument>...
build_against() {
  local repository=$1 project=$2
  shift 2
  # Maven would keep an earlier build of the same version for ever.
  rm -rf "$MAVEN_CACHE/dev/restitch"
  maven --file "$project/pom.xml" "-Drestitch.repository=file://$repository" "-Drestitch.checkout=$ROOT" "$@"
}

# Copies the consumer project to <directory>, with the example, the benchmark and the manual's code.
assemble_consumer() {
  local project=$1 samples=$1/samples/src/main/kotlin
  cp -R "$KOTLIN_SOURCE/consumer/." "$project"
  cp -R "$ROOT/examples/kotlin" "$project/example"
  rm -rf "$project"/example/{target,chat/build,chat/.gradle}
  # The tests kill the chat model's process, and play Android's callbacks to the code that reads them.
  cp "$project"/example/chat/src/main/kotlin/*/*.kt \
    "$KOTLIN_SOURCE/android/src/main/kotlin/dev/restitch/android/DeviceState.kt" "$project/checks/src/test/kotlin"
  cp "$ROOT"/bench/kotlin/*.kt "$project/checks/src/main/kotlin"
  cp "$project"/example/chat/src/main/kotlin/standins/*.kt "$samples"
  awk '/^```/ { inside = ($0 == "```kotlin"); next }
    inside { if (/^import /) { if (!imported[$0]++) print } else code = code $0 "\n" }
    END { print code; exit code == "" }' "$ROOT/docs/kotlin.md" >"$samples/Manual.kt"
  # The tests run the manual's own post().
  { printf 'package checks\n' && printf 'import %s.*\n' dev.restitch{,.nostr} kotlinx.coroutines.flow &&
    sed -n '/^suspend fun post(/,/^}/p' "$ROOT/docs/kotlin.md"; } >"$project/checks/src/test/kotlin/checks/ManualPost.kt"
}
