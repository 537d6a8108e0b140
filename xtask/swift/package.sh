# Assembles the Swift package. Sourced by the Swift scripts.
# shellcheck shell=bash

source "$ROOT/bindings-uniffi/native.sh"

SWIFT_SOURCE=$ROOT/bindings-uniffi/swift
SWIFT_ARCHIVE=librestitch_uniffi.a
# One library of the XCFramework each: devices, the simulator and macOS.
APPLE_SLICES=(
  aarch64-apple-ios
  aarch64-apple-ios-sim+x86_64-apple-ios
  aarch64-apple-darwin+x86_64-apple-darwin
)

has_rust_target() { [[ -d $(rustc --print target-libdir --target "$1") ]]; }

require_rust_target() {
  has_rust_target "$1" && return
  has rustup && rustup target add "$1" >&2 && has_rust_target "$1" && return
  echo "The XCFramework needs Rust's standard library for $1. With conda, add rust-std-$1" >&2
  echo "to environment.yml; with rustup, run: rustup target add $1" >&2
  return 1
}

add_xcframework() {
  local package=$1 slice target libraries=() archives
  for slice in "${APPLE_SLICES[@]}"; do
    archives=()
    for target in ${slice//+/ }; do
      require_rust_target "$target"
      IPHONEOS_DEPLOYMENT_TARGET=16.0 MACOSX_DEPLOYMENT_TARGET=13.0 build_native --target "$target"
      archives+=("$NATIVE_TARGET_DIR/$target/native/$SWIFT_ARCHIVE")
    done
    mkdir -p "$NATIVE_DIR/$slice"
    lipo -create "${archives[@]}" -output "$NATIVE_DIR/$slice/$SWIFT_ARCHIVE"
    libraries+=(-library "$NATIVE_DIR/$slice/$SWIFT_ARCHIVE")
  done
  xcodebuild -create-xcframework "${libraries[@]}" -output "$package/Libraries/RestitchCore.xcframework" >&2
}

# The manual, with the Swift page as the README. A link into the rest of the checkout becomes its text.
add_manual() {
  local package=$1 page unlink='s|\[([^]]+)\]\(\.\./[^)]+\)|\1|g'
  cp -R "$ROOT/docs" "$package"
  for page in "$ROOT"/docs/*.md; do
    sed -E "$unlink" "$page" >"$package/docs/${page##*/}"
  done
  sed -E 's|\]\(([a-z-]+\.md)|](docs/\1|g' "$package/docs/swift.md" >"$package/README.md"
}

# assemble_package <directory>: for every Apple platform on a Mac, and otherwise for this machine.
assemble_package() {
  local package=$1
  if [[ $OSTYPE == darwin* ]] && ! xcodebuild -version >/dev/null 2>&1; then
    echo "Packing for Apple systems needs Xcode. Install it, then run this again." >&2
    return 1
  fi
  build_native
  rm -rf "$package"
  mkdir -p "$package"/{Libraries,Sources/RestitchNative,Sources/RestitchFFI/include}
  cp -Rp "$SWIFT_SOURCE/Package.swift" "$SWIFT_SOURCE/Sources" "$package"
  find "$ROOT" -maxdepth 1 -name 'LICENSE*' -exec cp {} "$package" \;
  add_manual "$package"

  local glue=$package/Sources/RestitchNative
  generate_glue swift "$glue"
  mv "$glue/RestitchFFI.h" "$package/Sources/RestitchFFI/include"
  # SwiftPM writes its own.
  rm "$glue/RestitchFFI.modulemap"

  if [[ $OSTYPE == darwin* ]]; then
    add_xcframework "$package"
  else
    mkdir "$package/Libraries/linux-$(uname -m)"
    cp "$NATIVE_DIR/$SWIFT_ARCHIVE" "$package/Libraries/linux-$(uname -m)"
  fi
}
