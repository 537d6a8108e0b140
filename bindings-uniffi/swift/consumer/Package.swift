// swift-tools-version: 6.0
// An app's view of restitch. `./x test swift` builds it outside the checkout, beside the packed
// package as a git repository, and adds the manual's samples, the chat model and the benchmark to it.

import PackageDescription

let restitch = Target.Dependency.product(name: "Restitch", package: "Restitch")
let ui = Target.Dependency.product(name: "RestitchUI", package: "Restitch")
let fakes = Target.Dependency.product(name: "RestitchTesting", package: "Restitch")
// Swift 6.0's Observation library for Linux names a symbol that no library has, and never calls it.
let observation = [
  LinkerSetting.unsafeFlags(["-Xlinker", "--allow-shlib-undefined"], .when(platforms: [.linux]))
]
let strict = [SwiftSetting.unsafeFlags(["-warnings-as-errors"])]

let package = Package(
  name: "Consumer",
  platforms: [.macOS(.v14)],
  dependencies: [
    .package(url: "file://\(Context.packageDirectory)/../dist/Restitch", from: "0.2.0")
  ],
  targets: [
    .target(name: "TestTransport", dependencies: [restitch], swiftSettings: strict),
    .target(name: "MainActorApp", dependencies: [restitch], swiftSettings: strict),
    .target(name: "Chat", dependencies: [ui], swiftSettings: strict, linkerSettings: observation),
    .target(name: "Manual", dependencies: [restitch, fakes, "Chat"], swiftSettings: strict),
    .executableTarget(
      name: "ChatConsole", dependencies: ["TestTransport", "Chat"], swiftSettings: strict),
    .executableTarget(name: "Scenario", dependencies: ["TestTransport"], swiftSettings: strict),
    .executableTarget(name: "Throughput", dependencies: ["TestTransport"], swiftSettings: strict),
    .testTarget(
      name: "Checks", dependencies: ["TestTransport", "MainActorApp", "Manual"],
      swiftSettings: strict),
  ]
)
