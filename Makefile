PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint wheel

demo: .venv/ready
	$(BIN)/dbaudit demo

test: .venv/ready
	$(BIN)/pytest -n auto

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Builds the wheel, installs it afresh, and runs it outside the checkout.
wheel:
	place=$$(mktemp -d) && trap 'rm -r "$$place"' EXIT && $(PYTHON) -m venv "$$place" \
		&& "$$place/bin/pip" wheel --quiet --no-deps --wheel-dir dist . \
		&& "$$place/bin/pip" install --quiet --no-compile "$$(ls -t dist/*.whl | head -1)" \
		&& cd "$$place" && bin/dbaudit demo && bin/dbaudit install audits.duckdb

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
