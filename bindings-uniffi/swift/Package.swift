// swift-tools-version: 6.0
// `./x pack swift` completes this package with the generated glue and the compiled core.

import PackageDescription

#if os(Linux)
  #if arch(arm64)
    let archive = "\(Context.packageDirectory)/Libraries/linux-aarch64/librestitch_uniffi.a"
  #else
    let archive = "\(Context.packageDirectory)/Libraries/linux-x86_64/librestitch_uniffi.a"
  #endif
  // Swift 6.0 has no binary targets on Linux, and a versioned package may not add a search path.
  // So the archive is named relative to the linker's own directories, by way of the root.
  let toRoot = String(repeating: "../", count: 16)
  let core: [Target] = [
    .target(name: "RestitchFFI", linkerSettings: [.linkedLibrary(":\(toRoot)\(archive)")])
  ]
#else
  let core: [Target] = [
    .target(name: "RestitchFFI", dependencies: ["RestitchCore"]),
    .binaryTarget(name: "RestitchCore", path: "Libraries/RestitchCore.xcframework"),
  ]
#endif

let package = Package(
  name: "Restitch",
  platforms: [.iOS(.v16), .macOS(.v13)],
  products: ["Restitch", "RestitchAPI", "RestitchUI", "RestitchTesting"].map {
    .library(name: $0, targets: [$0])
  },
  targets: core + [
    .target(name: "RestitchNative", dependencies: ["RestitchFFI"]),
    .target(name: "RestitchAPI"),
    .target(
      name: "Restitch", dependencies: ["RestitchAPI", "RestitchNative"],
      resources: [.copy("PrivacyInfo.xcprivacy")]),
    .target(name: "RestitchUI", dependencies: ["RestitchAPI"]),
    .target(name: "RestitchTesting", dependencies: ["RestitchAPI"]),
  ]
)
