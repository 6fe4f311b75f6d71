PYTHON ?= python3
# Slow builds and test oracles are kept outside the checkout.
DEV_CACHE ?= $(HOME)/.cache/cubectl-dev
export DEV_CACHE

BIN := .venv/bin
ORACLES := 'mesa-lavapipe>=26' libvulkan-loader 'spirv-tools>=2026' glslang libhwloc

.PHONY: test test-real lint bench schemas oracles

test: .venv/test-installed
	$(BIN)/pytest

test-real: .venv/test-installed
	$(BIN)/pytest -m real

lint: .venv/lint-installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# ONLY=profile runs one file of tests/benchmarks.
bench: .venv/test-installed
	$(BIN)/python -m tests.benchmarks $(ONLY)

schemas: .venv/installed
	$(BIN)/python -m cubectl.cli.schemas schemas

oracles:
	micromamba create --yes --quiet --prefix '$(DEV_CACHE)/oracles' --channel conda-forge $(ORACLES)
	micromamba create --yes --quiet --prefix '$(DEV_CACHE)/headers' --channel conda-forge \
		--no-deps spirv-headers=1.4.350.0

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/%-installed: .venv/installed
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
