PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable
LOWEST := .cache/lowest

# Without cached bytecode, each of the tests' and benchmarks' processes would start slowly.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help install demo test lowest broker bench

help:
	@echo "make demo     stream generated patients through the engine and write a report"
	@echo "make install  put the stream-fs command in .venv/bin"
	@echo "make test     run ruff, mypy and pytest"
	@echo "make lowest   run a few tests on the lowest declared versions of the dependencies"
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
	OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 \
		$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal --ignore tests/cli/test_demo.py

# Only the product's own dependencies are held at their lowest. The kernels are compiled afresh,
# and kept apart from those that were compiled for .venv.
lowest: | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip compile --quiet --python $(LOWEST)/bin/python --resolution lowest-direct \
		--extra avro --extra stats pyproject.toml > $(LOWEST)/requirements.txt
	$(BIN)/uv pip install --quiet --python $(LOWEST)/bin/python --requirement $(LOWEST)/requirements.txt \
		hypothesis jsonschema pandas pyarrow pytest xlsxwriter
	NUMBA_CACHE_DIR=$(CURDIR)/$(LOWEST)/kernels $(LOWEST)/bin/python -m pytest --quiet \
		tests/promises/test_released_commands.py::test_the_demo_saves_its_records \
		tests/promises/test_released_commands.py::test_select_reads_each_format \
		tests/promises/test_released_python.py \
		tests/promises/test_any_format.py

broker: .venv/.tools
	@$(BIN)/python -m tests.broker

bench: .venv/.tools
	$(BIN)/uv pip install --quiet --python $(BIN)/python --requirement pyproject.toml --extra bench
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
