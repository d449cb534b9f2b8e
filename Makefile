PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test test-cluster test-lowest lint dist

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

# The lowest versions that pyproject.toml allows. Its Spark 3.5 also plays a site's own Spark.
.venv-lowest/installed: pyproject.toml .ci/lowest.py
	$(PYTHON) -m venv --clear .venv-lowest
	$(PYTHON) .ci/lowest.py > .venv-lowest/lowest.txt
	.venv-lowest/bin/pip install --quiet -r .venv-lowest/lowest.txt --editable . pytest
	touch $@

test-cluster: install .venv-lowest/installed
	$(BIN)/pytest -m cluster --durations=5
	$(BIN)/pytest -m connect

# Two versions of numba would overwrite each other's cache.
test-lowest: .venv-lowest/installed
	NUMBA_CACHE_DIR=$(CURDIR)/.venv-lowest/kernels .venv-lowest/bin/pytest \
		tests/test_smoke.py tests/test_streaming.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The wheel, and the same archive under the name that spark-submit --py-files needs.
dist: install
	rm -rf dist
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir dist .
	cp dist/featboost_spark-*.whl dist/featboost_spark.zip
