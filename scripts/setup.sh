#!/usr/bin/env bash
# Installs the Debian packages that building Wootz needs, and says which. Does nothing if all are there.
# With --tests, also those that only the tests need.
set -euo pipefail

needed=(build-essential llvm-22-dev libffi-dev libxml2-dev libz3-dev libzstd-dev zlib1g-dev)
if [[ ${1:-} == --tests ]]; then
    # Exported libraries are run on emulated processors.
    needed+=(qemu-user qemu-system-arm gcc-arm-linux-gnueabihf libc6-dev-armhf-cross gcc-arm-none-eabi)
    command -v node >/dev/null || needed+=(nodejs)
    # They are linked for other systems, and found by build systems.
    needed+=(clang-22 lld-22 cmake pkgconf)
    [[ $(uname -m) == aarch64 ]] || needed+=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross)
    # Jobs of several processes get networks of their own.
    needed+=(hostname iproute2 mount util-linux)
    # Long tests open pages in a browser, and run programs for Windows and for AVX-512.
    [[ ${WOOTZ_LONG:-} != 1 ]] || needed+=(chromium wine wine64 bochs bochs-term)
fi

if ! command -v cargo >/dev/null; then
    echo "error: Wootz needs Rust 1.95 or later: see https://rustup.rs" >&2
    exit 1
fi

if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian, so nothing is installed. Wootz needs a C compiler and LLVM 22's development"
    echo "files: put llvm-config-22 on the PATH, or set LLVM_SYS_221_PREFIX."
    exit 0
fi

missing=()
for package in "${needed[@]}"; do
    if [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) != installed ]]; then
        missing+=("$package")
    fi
done
((${#missing[@]})) || exit 0

echo "Installing with apt-get: ${missing[*]}"
as_root=()
((EUID == 0)) || as_root=(sudo)
"${as_root[@]}" apt-get update --quiet
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install --quiet --yes --no-install-recommends "${missing[@]}"
