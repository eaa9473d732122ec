PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin
# The package's own editable install does not notice a new dependency, so stamps track it.
INPUTS := pyproject.toml constraints.txt

.PHONY: run test test-slow test-browser test-faults test-image bytecode lint

run: .venv/installed
	$(BIN)/steadygraph serve --example --port $(PORT)

# --no-loadscope-reorder keeps the order that tests/conftest.py sets.
test: bytecode
	$(BIN)/python -m tests.support.compile_kernels
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder -m 'not faults and not slow' --ignore tests/e2e/dashboard

test-slow: bytecode
	$(BIN)/pytest -n 2 --dist loadfile -m slow tests/e2e tests/app

test-browser: bytecode
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder tests/e2e/dashboard

test-faults: bytecode
	$(BIN)/pytest -n 2 --dist loadgroup -m faults tests/workers

test-image:
	.ci/check-image $(BUILD_FLAGS)

# The tests start hundreds of processes, so it is written once even where Python is told not to.
bytecode: .venv/installed-dev
	$(BIN)/python -m compileall -q steadygraph steadygraph/app steadygraph/models steadygraph/workers

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy benchmarks
	$(BIN)/lint-imports

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "steadygraph needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: $(INPUTS) | $(BIN)/pip
	$(BIN)/pip install -c constraints.txt -e .
	touch $@

.venv/installed-dev: $(INPUTS) | $(BIN)/pip
	$(BIN)/pip install -c constraints.txt -e '.[dev]'
	touch $@ .venv/installed
