// swift-tools-version: 6.0
// Run `./x pack swift` first. Then `swift run --package-path examples/swift Notes <relay URL>`, or
// `swift test --package-path examples/swift`.

import PackageDescription

// Swift 6.0's Observation library for Linux names a symbol that no library has.
let observation = LinkerSetting.unsafeFlags(
  ["-Xlinker", "--allow-shlib-undefined"], .when(platforms: [.linux]))

let package = Package(
  name: "Examples",
  platforms: [.iOS(.v17), .macOS(.v14)],
  dependencies: [.package(path: "../../dist/Restitch")],
  targets: [
    .executableTarget(name: "Notes", dependencies: ["Restitch"]),
    .target(name: "Chat", dependencies: [.product(name: "RestitchUI", package: "Restitch")]),
    .testTarget(
      name: "ChatTests",
      dependencies: ["Chat", .product(name: "RestitchTesting", package: "Restitch")],
      linkerSettings: [observation]),
  ]
)
