name: Wheels

# A tag also makes a release. The weekly run is there to meet each new JAX.
on:
  push:
    tags: ["v*"]
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: make wheel
      - name: Hold the wheel to its tag, and run the demo on glibc 2.28
        if: runner.os == 'Linux'
        # Ubuntu lets only root mount in a namespace of its own.
        run: sudo env "PATH=$PATH" scripts/check-wheel.sh target/wheels/wootz-*.whl
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.runner }}
          path: target/wheels/wootz-*.whl
          if-no-files-found: error

  # On a fresh machine, where nothing that built the wheel can stand in for a part that it lacks.
  test:
    needs: build
    if: ${{ !cancelled() }}
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15]
        jax: [pinned, newest]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      WOOTZ_COMMAND: wootz
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - uses: actions/download-artifact@v5
        with:
          name: wheel-${{ matrix.runner }}
      - run: pip install wootz-*.whl --requirement python/tests/requirements/jax.txt
      - if: matrix.jax == 'newest'
        run: pip install --upgrade jax jaxlib diffrax flax numpyro optax
      - run: python examples/kalman_filter.py
      # The other files read /proc, or expect the plans of one processor.
      - run: >-
          python -m pytest -q
          python/tests/jax/test_{attention,batches,callbacks,enabling,gradients,libraries,linalg,numpy,scipy,semantics}.py

  release:
    needs: test
    if: github.ref_type == 'tag'
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          pattern: wheel-*
          merge-multiple: true
      - name: Attach the wheels to a draft release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes wootz-*.whl
