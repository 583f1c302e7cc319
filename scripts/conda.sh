#!/usr/bin/env bash
# Usage: conda.sh FOLDER PACKAGE...
# Installs packages from conda-forge into a new FOLDER, which needs no root. With no arguments, only tells whether it can.
set -euo pipefail

for tool in micromamba mamba conda; do
    command -v $tool >/dev/null || continue
    (($#)) || exit 0
    rm -rf "$1"
    exec $tool create --quiet --yes --override-channels --channel conda-forge --prefix "$@"
done
(($# == 0)) || echo "error: this needs micromamba, mamba or conda on the PATH: see https://conda-forge.org/download" >&2
exit 1
