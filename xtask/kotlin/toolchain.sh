# Finds the Kotlin package's tools, or installs them into the cache. Sourced by the Kotlin scripts.
# shellcheck shell=bash

# A repository of its own keeps test builds of restitch out of the user's.
MAVEN_CACHE=$RESTITCH_CACHE/maven

# use_conda_packages <name> <package>...
use_conda_packages() {
  local prefix=$RESTITCH_CACHE/$1 conda
  shift
  if [[ $(cat "$prefix/.installed" 2>/dev/null) != "$*" ]]; then
    if ! conda=$(command -v micromamba || command -v mamba || command -v conda); then
      echo "restitch needs $*. Put that on PATH, or install micromamba and it is fetched for you." >&2
      return 1
    fi
    echo "Installing $* into $prefix" >&2
    rm -rf "$prefix"
    "$conda" create --quiet --yes --prefix "$prefix" --channel conda-forge "$@" >&2
    echo "$*" >"$prefix/.installed"
  fi
  PATH=$prefix/bin:$PATH
}

has_jdk_17() {
  has javac && [[ $(javac -version 2>&1) =~ javac\ ([0-9]+) ]] && ((BASH_REMATCH[1] >= 17))
}

# The machine's own come first, since they know its mirrors and certificates.
use_jdk_and_maven() {
  if ! has_jdk_17; then
    use_conda_packages jdk openjdk=21 maven=3.9
    export JAVA_HOME=$RESTITCH_CACHE/jdk/lib/jvm
  elif ! has mvn; then
    use_conda_packages maven-tool --no-deps maven=3.9
  fi
}

# The machine's own may be too old for the Kotlin plugin.
use_gradle() {
  if has micromamba || has mamba || has conda || ! has gradle; then
    use_conda_packages gradle --no-deps gradle=9.3.1
  fi
}

use_actionlint() {
  has actionlint || use_conda_packages actionlint actionlint=1.7
}

# For programs that end before the optimising compiler would pay off.
SHORT_RUN=(-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xshare:auto)

# --quiet would hide the warnings that fail a build.
WARNINGS_ONLY=-Dorg.slf4j.simpleLogger.defaultLogLevel=warn

maven() {
  MAVEN_OPTS="${SHORT_RUN[*]} -Xms512m ${MAVEN_OPTS:-}" \
    mvn --batch-mode --no-transfer-progress "-Dmaven.repo.local=$MAVEN_CACHE" "$@"
}
