PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test test-cluster lint dist

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

demo: install
	$(BIN)/featboost run examples/messages.csv --out out/demo --overwrite
	@echo "Open out/demo/report.html"

test: install
	$(BIN)/pytest

test-cluster: install
	$(BIN)/pytest -m cluster

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The wheel, and the same archive under the name that spark-submit --py-files needs.
dist: install
	rm -rf dist
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir dist .
	cp dist/featboost_spark-*.whl dist/featboost_spark.zip
