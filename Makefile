PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test lint gpu

demo: .venv/.base
	@$(BIN)/edgewise demo

test: lint .venv/team/.done
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

gpu: .venv/.dev
	$(BIN)/python -m benchmarks.gpu

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	@touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev,otel,postgres,train]'
	@touch $@ .venv/.base

# A team's own MLflow server, at the oldest version supported, and an S3 server. The tests start both.
.venv/team/.done: tests/registry/team-requirements.txt | $(BIN)/python
	$(PYTHON) -m venv .venv/team
	.venv/team/bin/python -m pip install --quiet --no-compile --requirement $<
	@touch $@
