PYTHON ?= python3
BIN := .venv/bin

.PHONY: install example test lint benchmark lock

install: .venv/installed

.venv/installed: pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements.lock
	$(BIN)/pip install --quiet --no-deps -e .
	touch $@

example: install
	$(BIN)/cvf predict src/cvf/assets/bunny.mp4 -o outputs/future.mp4 --include-context
	$(BIN)/cvf animate src/cvf/assets/flower.jpg --drag 310,220:430,170 --ease -o outputs/moved.mp4

test: install
	$(BIN)/pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: install
	$(BIN)/python benchmarks/run.py

# Pins whatever the environment holds. Upgrade it first with: .venv/bin/pip install -U -e ".[dev]"
lock:
	$(BIN)/pip freeze --exclude-editable | sed 's/+cpu$$//' > requirements.lock
