PYTHON ?= python3
# Slow builds and test oracles are kept outside the checkout.
DEV_CACHE ?= $(HOME)/.cache/cubectl-dev
export DEV_CACHE

BIN := .venv/bin
PROBES := cubectl/probes/c
HOOKS := cubectl/probes/rust
ORACLES := 'mesa-lavapipe>=26' libvulkan-loader 'spirv-tools>=2026' glslang libhwloc actionlint

.PHONY: demo test builds test-real test-releases lint lint-c lint-rust bench gpu schemas docs screenshot vendor oracles record

demo: .venv/installed
	$(BIN)/cubectl explain configs/demo/faulty
	$(BIN)/cubectl profile diff configs/demo/faulty configs/demo/mended
	$(BIN)/cubectl report configs/demo/faulty -o build/demo.html

test: .venv/test-installed
	$(BIN)/pytest

builds: .venv/test-installed
	$(BIN)/python -m tests.real_builds

test-real: .venv/test-installed
	$(BIN)/pytest -m real

# Origins on other releases and features. Each takes a build of its own, so CI leaves them out.
test-releases: .venv/test-installed
	$(BIN)/pytest tests/origins/releases.py

lint: .venv/lint-installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# One file at a time, as clang-tidy 14 takes a later file's va_list for uninitialised.
lint-c: .venv/test-installed
	flags=$$($(BIN)/python -m tests.probes.mock_cuda) && for file in $(PROBES)/*.c $(PROBES)/cuda/*.c; \
		do clang-tidy --quiet $$file -- $$flags || exit; done
	clang-tidy --quiet $(PROBES)/vulkan/*.c -- -std=gnu11 -I$(PROBES)

# The glue needs the crates that it goes into, so only `make test-real` compiles it.
lint-rust: export CARGO_TARGET_DIR = $(DEV_CACHE)/clippy
lint-rust:
	rustfmt --edition 2024 --check $(HOOKS)/*.rs $(HOOKS)/glue/*.rs $(HOOKS)/hooks/src/lib.rs
	cargo clippy --quiet --manifest-path $(HOOKS)/hooks/Cargo.toml --all-targets -- -D warnings

# ONLY=profile runs one file of tests/benchmarks.
bench: .venv/test-installed
	$(BIN)/python -m tests.benchmarks $(ONLY)

# On a machine with an NVIDIA GPU. GPU=cuda runs one file of tests/gpu; ARGS=--record also writes
# the recordings.
GPU ?= cuda vulkan timeline recording origins explain advice
gpu: .venv/test-installed
	for name in $(GPU); do $(BIN)/python -m tests.gpu.$$name $(ARGS) || exit; done

schemas: .venv/installed
	$(BIN)/python -m cubectl.cli.schemas schemas
	$(BIN)/python -m cubectl.cli.reference docs/reference.md

docs: .venv/test-installed
	RENEW_DOCS=1 $(BIN)/pytest tests/test_manual.py -k output

# ONLY=0.5 records one folder of tests/recordings; ONLY=cuda-0.10 needs an NVIDIA GPU.
record: .venv/test-installed
	$(BIN)/python -m tests.record $(ONLY)

screenshot: .venv/test-installed
	$(BIN)/python -m tests.screenshot

# The libraries that the report embeds. Needs npm.
vendor: .venv/test-installed
	$(BIN)/python -m tests.vendor

oracles:
	micromamba create --yes --quiet --prefix '$(DEV_CACHE)/oracles' --channel conda-forge $(ORACLES)
	micromamba create --yes --quiet --prefix '$(DEV_CACHE)/headers' --channel conda-forge \
		--no-deps spirv-headers=1.4.350.0
	micromamba create --yes --quiet --prefix '$(DEV_CACHE)/vulkan-sdk' --channel conda-forge \
		vulkan-validation-layers libvulkan-headers

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/%-installed: .venv/installed
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
