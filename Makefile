.PHONY: bless demo demo-checkout demo-wheel bench bench-tensorflow bench-models wheel check-wheel check-macos test test-long test-build test-rust test-python lint setup release-extension
.DELETE_ON_ERROR:

TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))
EXTENSION := python/wootz/_native.abi3.so
SHARED := $(if $(filter Darwin,$(shell uname)),dylib,so)
export PYTHONPATH := $(CURDIR)/python
# Tests and timings must reach the compiler, and leave nothing in the user's cache.
export WOOTZ_CACHE := 0
# The tests start many processes, and none should have to compile JAX's or TensorFlow's source again.
export PYTHONPYCACHEPREFIX := $(CURDIR)/.venv/pycache
unexport PYTHONDONTWRITEBYTECODE

# Each file of python/tests/requirements is an environment, made when it is first needed.
.venv/%/installed: python/tests/requirements/%.txt | .venv/uv/bin/uv
	scripts/environment.sh $* '$(or $(PYTHON_$*),>=3.11)'
	@touch $@
.PRECIOUS: .venv/%/installed
PYTHON_jax := >=3.12,<3.14
PYTHON_tensorflow := $(PYTHON_jax)
PYTHON_models := $(PYTHON_jax)
PYTHON_jax-oldest := 3.11

.venv/uv/bin/uv:
	python3 -m venv .venv/uv
	.venv/uv/bin/pip install --quiet uv==0.13.15

## Runs a JAX program on XLA and on Wootz, and prints the comparison. Without Rust or LLVM, it does so from a wheel.
demo:
	@scripts/setup.sh --or-conda; case $$? in \
		0) $(MAKE) --no-print-directory demo-checkout ;; 3) $(MAKE) --no-print-directory demo-wheel ;; *) exit 1 ;; \
	esac

demo-checkout: release-extension .venv/jax/installed
	.venv/jax/bin/python examples/kalman_filter.py

demo-wheel: wheel
	.venv/from-wheel/bin/pip install --quiet --constraint python/tests/requirements/jax.txt jax
	env -u PYTHONPATH .venv/from-wheel/bin/python examples/kalman_filter.py

## Compares Wootz with XLA on the benchmark suite. ARGS go to bench/run.py.
bench: release-extension .venv/jax/installed
	.venv/jax/bin/python bench/run.py $(ARGS)

## Compares wootz.function with tf.function, plain and under XLA. ARGS go to bench/tensorflow_suite.py.
bench-tensorflow: release-extension .venv/tensorflow/installed
	.venv/tensorflow/bin/python bench/tensorflow_suite.py $(ARGS)

## Compares wootz.load with ONNX Runtime on four whole models. ARGS go to bench/models.py.
bench-models: release-extension .venv/models/installed
	.venv/models/bin/python bench/models.py $(ARGS)

release-extension: setup
	cargo build --release --package wootz-python
	ln -sf '$(TARGET)/release/libwootz_python.$(SHARED)' $(EXTENSION)

## Builds a wheel for glibc 2.28 or macOS 11, with LLVM in it, into target/wheels. It needs micromamba, mamba or conda.
wheel:
	@CARGO_TARGET_DIR='$(TARGET)' scripts/wheel.sh

## Holds that wheel to its tag, and runs the demo from it in a root with only glibc 2.28 and Python, or in OLD_ROOT.
check-wheel: wheel
	scripts/check-wheel.sh '$(TARGET)'/wheels/wootz-*.whl $(OLD_ROOT)

## Type-checks the workspace for macOS on Arm.
check-macos:
	scripts/check-macos.sh

## Runs every test, and a sample of those that take long.
test: test-build
	@$(MAKE) --no-print-directory --keep-going test-rust test-python

## Runs every test in full.
test-long:
	WOOTZ_LONG=1 $(MAKE) test

## Rewrites the plans that the file tests and the benchmarks are expected to have. Read the diff.
bless: test-build .venv/jax/installed
	WOOTZ_BLESS=1 $(CARGO_TEST) --test programs stages_are
	WOOTZ_BLESS=1 $(call PYTEST,jax,jax/test_plans.py)

# With the tests among the targets, Cargo chooses the features that `cargo test` does, so all is built once.
test-build:
	@scripts/setup.sh --tests
	cargo build --workspace --profile checked --lib --bins --tests --examples
	ln -sf '$(TARGET)/checked/libwootz_python.$(SHARED)' $(EXTENSION)

# A Rust test that needs more than Cargo is marked `ignore`. These are the endings of the names of those whose
# needs are not met here. The others run, and these are listed as ignored, each with its reason.
UNMET := _if_supported $(if $(filter 1,$(WOOTZ_LONG)),,_if_long) \
	$(if $(or $(wildcard ../shared/stablehlo),$(filter 1,$(WOOTZ_REQUIRE_SUITES))),,_if_suites)
CARGO_TEST := cargo test --workspace --profile checked --no-fail-fast

test-rust: test-build .venv/tensorflow/installed
	WOOTZ_SITE_PACKAGES="$$(echo "$(CURDIR)"/.venv/tensorflow/lib/python*/site-packages)" \
		$(CARGO_TEST) -- --include-ignored $(addprefix --skip ,$(UNMET))
	WOOTZ_SYSTEM=posix $(CARGO_TEST) --test runtime --test api
	@$(CARGO_TEST) --tests -- $(UNMET) 2>&1 | grep ' \.\.\. ignored'

# Each folder of python/tests is a target, such as pytest-export, and two run at once. ARGS go to pytest.
FOLDERS := $(sort $(notdir $(patsubst %/,%,$(dir $(wildcard python/tests/*/test_*.py)))))
PYTEST = WOOTZ_COMMAND='$(TARGET)/checked/wootz' WOOTZ_PLUGIN='$(TARGET)/checked/libwootz_plugin.$(SHARED)' \
	.venv/$1/bin/python -m pytest -q -p no:cacheprovider python/tests/$2 $(ARGS)

test-python:
	@$(MAKE) --no-print-directory --keep-going --jobs=2 --output-sync=target \
		$(addprefix pytest-,$(filter tensorflow,$(FOLDERS)) jax-oldest $(filter-out tensorflow,$(FOLDERS)))

pytest-jax: test-build .venv/jax/installed
	$(call PYTEST,jax,jax)

pytest-jax-oldest: test-build .venv/jax-oldest/installed
	$(call PYTEST,jax-oldest,jax $(if $(filter 1,$(WOOTZ_LONG)),,-m 'not slow'))

pytest-%: test-build .venv/tensorflow/installed
	$(call PYTEST,tensorflow,$*)

## Checks formatting, lints, types and documentation, with warnings denied.
lint: setup .venv/tools/installed
	cargo fmt --all --check
	.venv/tools/bin/ruff check
	.venv/tools/bin/ruff format --check
	.venv/tools/bin/mypy
	cargo clippy --workspace --all-targets -- --deny warnings
	RUSTDOCFLAGS="--deny warnings" cargo doc --package wootz --no-deps

## Installs the system packages that are missing, or says what to install.
setup:
	@scripts/setup.sh
