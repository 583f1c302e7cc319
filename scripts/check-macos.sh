#!/usr/bin/env bash
# Type-checks the workspace for macOS on Arm, from any system. Nothing is linked or run. Arguments go to Cargo.
set -euo pipefail
cd "$(dirname "$0")/.."

tools=$PWD/.venv/macos triple=aarch64-apple-darwin
if [[ ! -e $tools/installed ]]; then
    scripts/conda.sh "$tools" rust=1.96.0 rust-std-$triple=1.96.0
    touch "$tools/installed"
fi
# Some dependencies compile C as they build. A check reads none of that, so it needs neither Apple's compiler nor its SDK.
PATH=$tools/bin:$PATH SDKROOT=/ CC_aarch64_apple_darwin=true AR_aarch64_apple_darwin=true \
    RUSTFLAGS="--deny warnings" CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-target}/macos \
    cargo check --locked --workspace --all-targets --target $triple "$@"
