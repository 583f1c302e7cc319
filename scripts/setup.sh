#!/usr/bin/env bash
# Sees that Wootz can be built. Where apt can, it installs the packages that are missing, and says which. Otherwise it
# says in one message what to install. With --tests, it also installs those that only the tests need.
# With --or-conda, it ends with status 3 and no message if it cannot be built, but conda-forge's tools could do it.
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

# What a build cannot do without, by whatever means it was installed.
lacking() {
    local config found=
    [[ $(rustc --version 2>/dev/null) =~ ^rustc\ 1\.([0-9]+) ]] && ((BASH_REMATCH[1] >= 95)) ||
        echo "  Rust 1.95 or later: see https://rustup.rs"
    command -v cc >/dev/null || echo "  a C compiler, as cc"
    local configs=(llvm-config-22 llvm-config)
    if [[ -n ${LLVM_SYS_221_PREFIX:-} ]]; then
        configs=("$LLVM_SYS_221_PREFIX/bin/llvm-config")
    elif [[ $(uname) == Darwin ]] && command -v brew >/dev/null; then
        configs+=("$(brew --prefix llvm@22 2>/dev/null)/bin/llvm-config")
    fi
    for config in "${configs[@]}"; do
        [[ $("$config" --version 2>/dev/null) == 22.* && -d $("$config" --includedir)/llvm-c ]] && found=1
    done
    [[ $found ]] || echo "  LLVM 22's development files, with llvm-config on the PATH or under LLVM_SYS_221_PREFIX:
    llvm-22-dev from apt (see https://apt.llvm.org), llvm-devel from dnf, or llvm@22 from Homebrew"
}

# Asking for a password is left to those who are likely to have one.
may_install() {
    ((EUID != 0)) || return 0
    command -v sudo >/dev/null && { [[ " $(id -Gn) " =~ \ (sudo|admin)\  ]] || sudo -n true 2>/dev/null; }
}

install() {
    local as_root=(env)
    ((EUID == 0)) || as_root=(sudo env)
    echo "Installing with apt-get: $*"
    "${as_root[@]}" apt-get update --quiet &&
        "${as_root[@]}" DEBIAN_FRONTEND=noninteractive apt-get install --quiet --yes --no-install-recommends "$@"
}

missing=
if command -v apt-get >/dev/null && command -v dpkg-query >/dev/null; then
    for package in "${needed[@]}"; do
        if [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) != installed ]]; then
            missing+=" $package"
        fi
    done
    # shellcheck disable=SC2086
    if [[ $missing ]] && command -v cargo >/dev/null && may_install && install $missing; then
        missing=
    fi
fi

lacks=$(lacking)
if [[ $lacks ]]; then
    [[ ${1:-} != --or-conda ]] || ! "$(dirname "$0")/conda.sh" || exit 3
    cat >&2 <<END
error: building Wootz needs what this machine lacks:
$lacks
Or install only micromamba, mamba or conda, which need no root (https://conda-forge.org/download). With one of them,
\`make demo\` and \`make wheel\` fetch all the rest.
END
    exit 1
fi
if [[ $missing && ${1:-} == --tests ]]; then
    echo "error: the tests need Debian packages that could not be installed:$missing" >&2
    exit 1
fi
