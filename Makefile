PYTHON ?= python3
BIN := .venv/bin
# The tests kill processes, never the machine, so they need not wait for the disk.
NO_SYNC := $(shell command -v eatmydata)

.PHONY: demo test lint

demo: .venv/product
	$(BIN)/structrec demo

test: .venv/dev
	$(BIN)/python -m compileall -q structrec_vdb
	$(NO_SYNC) $(BIN)/pytest -n auto --maxprocesses 4

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/product: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --prefer-binary --constraint constraints.txt --editable .
	touch $@

.venv/dev: .venv/product
	$(BIN)/pip install --quiet --prefer-binary --constraint constraints.txt --editable ".[dev]"
	touch $@
