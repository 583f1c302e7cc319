#!/usr/bin/env bash
# Builds a wheel with LLVM in it into target/wheels, for glibc 2.28 or macOS 11 and all later ones.
# Every tool comes from conda-forge or PyPI, but for Apple's linker.
set -euo pipefail
cd "$(dirname "$0")/.."

tools=$PWD/.venv/wheel target=${CARGO_TARGET_DIR:-$PWD/target} requirements=python/tests/requirements/wheel.txt
packages=(python=3.12 pip rust=1.95 llvmdev=22.1 zlib)
case $(uname -sm) in
"Linux x86_64") platform=linux-64 ;;
"Linux aarch64") platform=linux-aarch64 ;;
"Darwin arm64") platform=osx-arm64 ;;
*) echo "error: wheels are for Linux on x86-64 or AArch64 and for macOS on Arm, but this is $(uname -sm)" >&2 && exit 1 ;;
esac
[[ $platform == osx-* ]] || packages+=("gxx_$platform=14" "sysroot_$platform=2.28" zstd-static)

wanted=$(echo "${packages[*]}" && cat $requirements)
if [[ $(cat "$tools/installed" 2>/dev/null) != "$wanted" ]]; then
    scripts/conda.sh "$tools" "${packages[@]}"
    "$tools/bin/python" -m pip install --quiet --requirement $requirements
    echo "$wanted" >"$tools/installed"
fi

# No flag of the caller's, such as one that names this processor, may reach code that is to run anywhere.
unset CC CFLAGS CXX CXXFLAGS PYTHONPATH
export PATH=$tools/bin:$PATH LLVM_SYS_221_PREFIX=$tools CARGO_TARGET_DIR=$target/portable
if [[ $platform == osx-* ]]; then
    # maturin follows this path to the libraries that LLVM needs, and copies them into the wheel.
    export MACOSX_DEPLOYMENT_TARGET=11.0
    export CARGO_ENCODED_RUSTFLAGS="-Clink-arg=-Wl,-rpath,$tools/lib,-headerpad_max_install_names"
    policy=(--auditwheel repair)
else
    prefix=$tools/bin/$(uname -m)-conda-linux-gnu
    export CC=$prefix-cc AR=$prefix-ar "CARGO_TARGET_$(uname -m | tr '[:lower:]' '[:upper:]')_UNKNOWN_LINUX_GNU_LINKER=$prefix-cc"
    # LLVM needs a newer C++ library than old systems have.
    export WOOTZ_LINK_STATICALLY="stdc++ z zstd"
    # With conda's own specs, the wheel would look for libraries in this folder wherever it is installed. The
    # compiler's do not tell the linker of the old glibc.
    sysroot=$("$CC" -print-sysroot)
    export CARGO_ENCODED_RUSTFLAGS=-Clink-arg=-specs=builtin.specs$'\x1f'-Clink-arg=-Wl,--sysroot=$sysroot
    policy=(--compatibility manylinux_2_28 --auditwheel check)
fi
rm -f "$target"/wheels/wootz-*.whl
maturin build --release --locked "${policy[@]}" --out "$target/wheels"

# Only loading it shows that no part of LLVM is missing.
python -m venv --clear .venv/from-wheel
.venv/from-wheel/bin/pip install --quiet "$target"/wheels/wootz-*.whl
.venv/from-wheel/bin/wootz --version
