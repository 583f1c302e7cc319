#!/usr/bin/env bash
# Usage: check-wheel.sh WHEEL [ROOT]
# Holds a wheel for Linux to its tag. Then installs it and runs the demo in a root file system that has only glibc 2.28
# and Python, or in ROOT, such as one from debootstrap, where it replaces /opt/wootz. Run wheel.sh first.
set -euo pipefail
wheel=$(realpath "${1:?name a wheel}") root=${2:+$(realpath "$2")}
cd "$(dirname "$0")/.."
tools=$PWD/.venv/wheel
unset PYTHONPATH PYTHONPYCACHEPREFIX

report=$("$tools/bin/auditwheel" show "$wheel" | tr '\n' ' ')
tag=$(basename "${wheel##*-}" .whl) earned=$(sed -E 's/.*consistent +with +the +following +platform +tag: +"([^"]*)".*/\1/' <<<"$report")
if [[ $earned != manylinux_* || $(printf '%s\n' "$earned" "$tag" | sort --version-sort | tail -1) != "$tag" ]]; then
    echo "error: the wheel's tag is $tag, but auditwheel says: $report" >&2
    exit 1
fi
echo "The wheel's tag is $tag, and auditwheel allows $earned."

if [[ -z $root ]]; then
    root=$(mktemp --directory)
    trap 'rm -rf "$root"' EXIT
    cp --archive "$tools"/*-conda-linux-gnu/sysroot/. "$root"
fi
mkdir -p "$root"/{dev,opt,proc,tmp}
scripts/conda.sh "$root/opt/wootz" python=3.12 pip libstdcxx
"$root/opt/wootz/bin/python" -m pip download --quiet --dest "$root/opt/wootz/wheels" \
    --constraint python/tests/requirements/jax.txt "${wheel}[jax]"
cp examples/kalman_filter.py "$root/opt/wootz"

# The mounts are the command's own, and end with it.
python_in_root() {
    # shellcheck disable=SC2016
    unshare --map-root-user --mount sh -c 'mount --rbind /dev "$0/dev" && mount --rbind /proc "$0/proc" &&
        exec env -i HOME=/tmp "$(PATH=$PATH:/usr/sbin command -v chroot)" "$0" /opt/wootz/bin/python "$@"' "$root" "$@"
}
python_in_root -c 'import os; print("In a root with", os.confstr("CS_GNU_LIBC_VERSION"))'
python_in_root -m pip install --quiet --no-index --no-compile --root-user-action ignore --no-warn-script-location \
    --find-links /opt/wootz/wheels 'wootz[jax]'
python_in_root /opt/wootz/kalman_filter.py
# Where the demo's code comes from the emitter, this has LLVM make it too.
python_in_root -c 'import os, runpy; os.environ["WOOTZ_LLVM"] = "1"; runpy.run_path("/opt/wootz/kalman_filter.py", run_name="__main__")'
