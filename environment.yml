# The whole toolchain. `./x` installs it into .toolchain/ on first use.
channels: [conda-forge]
dependencies:
  - rust=1.93.1
  - rust-std-wasm32-unknown-unknown=1.93.1
  - rust-std-aarch64-linux-android=1.93.1
  - rust-std-aarch64-apple-ios=1.93.1
  - nodejs=24
  - bun=1.3.11
  - binaryen=121
  - libprotobuf=7 # protoc, to build nostr-rs-relay for the tests
  - zstd=1.5 # to train the tests' dictionaries
