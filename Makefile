PYTHON ?= python3
BIN := .venv/bin
# Files of real text for `make bench`, one text a line.
TEXTS ?= $(wildcard ../shared/data/mojitalk/dev.* ../shared/data/twitter/conversations.txt)

.PHONY: run test test-faults test-slow bench setup java

run: setup
	@$(BIN)/upturn run

test: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses 2 --dist loadfile

test-faults: setup
	$(BIN)/pytest -m faults --numprocesses 2 --dist worksteal

test-slow: setup
	$(BIN)/pytest -m slow

bench: setup
	@$(BIN)/python benchmarks/run.py $(BENCH) --texts $(TEXTS)

setup: java .venv/installed

java:
	@"$${JAVA_HOME:+$$JAVA_HOME/bin/}java" -version >/dev/null 2>&1 || { \
	  echo "upturn needs Java 17 or 21: sudo apt-get install openjdk-17-jre-headless (macOS: brew install openjdk@17)" >&2; \
	  exit 1; }

.venv/installed: pyproject.toml constraints.txt | java
	@echo "Installing into .venv (a few minutes, once)..." >&2
	@$(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	@touch $@
