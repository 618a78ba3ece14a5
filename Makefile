PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-all lint wheel oldest

demo: .venv/ready
	$(BIN)/dbaudit demo

test: .venv/ready
	$(BIN)/pytest -n auto -m 'not thorough'

test-all: test
	$(BIN)/pytest -n auto -m thorough
	$(BIN)/pytest -n auto --hostile -m 'not thorough' -k 'plain or kernels' tests/outliers tests/itemsets tests/rules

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

# Runs both kinds of job, and the demo, on exactly the lowest version that pyproject.toml allows of each dependency.
oldest:
	place=$$(mktemp -d) && trap 'rm -r "$$place"' EXIT && $(PYTHON) -m venv "$$place" \
		&& $(PYTHON) -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")' \
			| sed 's/>=/==/' > "$$place/oldest.txt" \
		&& "$$place/bin/pip" install --quiet --no-compile --requirement "$$place/oldest.txt" . \
		&& cp fixtures/readings.csv fixtures/sales.csv "$$place" && cd "$$place" \
		&& bin/dbaudit outliers outsource readings.csv --p 0.9 --d 5 --columns x,y --job rows -o rows \
		&& bin/dbaudit itemsets outsource sales.csv --min-support 0.03 --job sets -o sets \
		&& for job in rows sets; do \
			bin/dbaudit answer $$job -o $$job.csv && bin/dbaudit verify $$job $$job.csv -o $$job-result.csv || exit; \
		done \
		&& bin/dbaudit demo

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
