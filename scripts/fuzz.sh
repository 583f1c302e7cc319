#!/usr/bin/env bash
# Runs libFuzzer on one reader: scripts/fuzz.sh text|bytecode|hlo|checkpoint|graph [SECONDS] [libFuzzer's flags]
# The corpus and the inputs that break the reader are in target/fuzz/READER.
set -euo pipefail
cd "$(dirname "$0")/.."

reader=${1:?name a reader} seconds=${2:-600}
root=$PWD work=$PWD/target/fuzz/$reader
seeds=$work/seeds longest=4096

# Each of StableHLO's test files holds many programs.
split_programs() {
    for file in "$@"; do
        csplit --quiet --suppress-matched --digits 4 --prefix "$seeds/$(basename "$file")" "$file" '/^\/\/ -----$/' '{*}'
    done
}

seed() {
    case $reader in
    text) split_programs tests/*.mlir tests/*/*.mlir crates/front/stablehlo/tests/jax/*.mlir ../shared/stablehlo/{interpret,verify}/*.mlir ;;
    bytecode) cp crates/front/stablehlo/tests/jax/*.bc ../shared/stablehlo/bytecode/*{0_9_0,1_0_0}*.bc "$seeds" ;;
    hlo) cp crates/front/stablehlo/tests/hlo/*.hlo "$seeds" ;;
    checkpoint) find ../shared/tf -name '*.index' -exec cp --backup=numbered {} "$seeds" \; ;;
    graph) WOOTZ_GRAPHS=$seeds make pytest-tensorflow ;;
    *) echo "error: there is no reader '$reader'" >&2 && exit 2 ;;
    esac
}
# The seeds become the corpus only when they are all there.
if [[ ! -d $work/corpus ]]; then
    mkdir -p "$seeds"
    seed
    mv "$seeds" "$work/corpus"
fi
[[ $reader != bytecode ]] || longest=32768

# These flags are all that cargo-fuzz adds, and unlike it they need no nightly compiler. Naming the target keeps
# them from the build scripts.
host=$(rustc --print host-tuple)
RUSTFLAGS="--cfg fuzzing -Cpasses=sancov-module $(printf -- '-Cllvm-args=-sanitizer-coverage-%s ' \
    level=4 inline-8bit-counters pc-table trace-compares)" \
    cargo build --package wootz-fuzz --features libfuzzer-sys --profile checked --target "$host" --target-dir target/fuzz

# Two of the readers take files, and a disk would set the pace.
files=$(mktemp --directory --tmpdir=/dev/shm)
trap 'rm -r "$files"' EXIT
cd "$work"
TMPDIR=$files WOOTZ_READER=$reader "$root/target/fuzz/$host/checked/fuzz" \
    -max_total_time="$seconds" -max_len=$longest -timeout=10 -print_final_stats=1 "${@:3}" corpus
