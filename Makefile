PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable

# Without cached bytecode, each of the tests' and benchmarks' processes would start slowly.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help install demo test broker bench

help:
	@echo "make demo     stream generated patients through the engine and write a report"
	@echo "make install  put the stream-fs command in .venv/bin"
	@echo "make test     run ruff, mypy and pytest"
	@echo "make broker   start Apache Kafka on loopback (needs Java 17 and Maven)"
	@echo "make bench    run the benchmarks beside their peers"

install: .venv/.product

demo: .venv/.product
	@$(BIN)/stream-fs demo

# The first pytest call compiles the kernels once, so that the workers of the second do not each.
test: .venv/.tools
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/pytest --quiet tests/cli/test_demo.py
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal --ignore tests/cli/test_demo.py

broker: .venv/.tools
	@$(BIN)/python -m tests.broker

bench: .venv/.tools
	$(BIN)/python -m benchmarks

$(BIN)/uv:
	@echo "Setting up .venv ..."
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "stream-fs needs Python 3.11 or later: make PYTHON=/path/to/python3.11")'
	@$(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet uv

.venv/.product: pyproject.toml | $(BIN)/uv
	@$(INSTALL) .
	@touch $@

.venv/.tools: pyproject.toml | $(BIN)/uv
	@$(INSTALL) '.[dev]'
	@touch $@
