# Fuzz the frame readers, descriptions and stored records: fuzz [seconds for each, 60 by default] [target]...
# shellcheck shell=bash
cargo_tool cargo-fuzz@0.13.1
seconds=${1:-60}
targets=("${@:2}")
[[ $# -gt 1 ]] || read -ra targets <<<"$(cargo fuzz list | paste -sd ' ' -)"
for target in "${targets[@]}"; do
  mkdir -p "fuzz/corpus/$target"
  # The core has no unsafe code for a sanitizer to watch, and without one stable Rust will do.
  cargo fuzz run --sanitizer none --debug-assertions --codegen-units 16 "$target" \
    "fuzz/corpus/$target" "fuzz/seeds/$target" -- -max_total_time="$seconds" -timeout=10 -verbosity=0 -print_final_stats=1
done
