// swift-tools-version: 6.0
// An app's view of restitch. `./x test swift` builds it outside the checkout, beside the packed
// package as a git repository, and adds the manual's samples and the benchmark to it.

import PackageDescription

let restitch = Target.Dependency.product(name: "Restitch", package: "Restitch")
let strict = [SwiftSetting.unsafeFlags(["-warnings-as-errors"])]

let package = Package(
  name: "Consumer",
  platforms: [.macOS(.v13)],
  dependencies: [
    .package(url: "file://\(Context.packageDirectory)/../dist/Restitch", from: "0.2.0")
  ],
  targets: [
    .target(name: "TestTransport", dependencies: [restitch], swiftSettings: strict),
    .target(name: "MainActorApp", dependencies: [restitch], swiftSettings: strict),
    .target(name: "Manual", dependencies: [restitch], swiftSettings: strict),
    .executableTarget(name: "Scenario", dependencies: ["TestTransport"], swiftSettings: strict),
    .executableTarget(name: "Throughput", dependencies: ["TestTransport"], swiftSettings: strict),
    .testTarget(
      name: "Checks", dependencies: ["TestTransport", "MainActorApp", "Manual"],
      swiftSettings: strict),
  ]
)
