PYTHON ?= python3.15
COLAB_PYTHON ?= python3.13
IS_RECENT := import sys; sys.exit(sys.version_info < (3, 15))
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
export OPENBLAS_NUM_THREADS := 1
export OMP_NUM_THREADS := 1

.PHONY: setup demo test lint mutants colab release bench

setup: .venv/ready

.venv/ready: Makefile pyproject.toml constraints.txt src/nncourse/marking/labextension/static/links.js
	@$(PYTHON) -c '$(IS_RECENT)' || { echo "nncourse needs Python 3.15. Name it: make PYTHON=path/to/python"; exit 1; }
	@$(BIN)/python -c '$(IS_RECENT)' 2>/dev/null || $(PYTHON) -m venv --clear .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
# It more than doubles nbgrader's start-up, and nothing uses it: see docs/speed.md.
	$(BIN)/python -m pip uninstall --quiet --yes rfc3987-syntax
	$(BIN)/python -m compileall -q src
	touch $@

demo: setup
	$(BIN)/nncourse demo --course .

test: setup
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadgroup -rfEs --nbval-lax tests source

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo --no-cache

mutants: setup
	$(BIN)/python -m tests.bank --mutants

# The handouts, alone in an empty folder, on an older Python with only Colab's libraries.
colab: setup
	$(COLAB_PYTHON) -m venv .venv/colab
	.venv/colab/bin/python -m pip install --quiet --requirement tests/colab.txt
	$(BIN)/python -m tests.elsewhere .venv/colab/bin/python

release: setup
	$(BIN)/nbgrader generate_assignment '*' --force --no-db

bench: setup
	$(BIN)/python -m tests.benchmark $(ARGS)
