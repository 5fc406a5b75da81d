PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test bench

demo: .venv/installed
	$(BIN)/factor-nb demo

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/ruff check --isolated --select F factor_nb
	$(BIN)/mypy
	$(BIN)/pytest -n auto --dist worksteal

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: settings.ini pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: settings.ini pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[anndata,dask,dev]"
	touch $@
