PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/product
	$(BIN)/structrec demo

test: .venv/dev
	$(BIN)/python -m compileall -q structrec_vdb
	$(BIN)/pytest -n auto --maxprocesses 4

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
