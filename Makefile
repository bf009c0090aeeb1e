PYTHON ?= python3
BIN := .venv/bin
# Each test process starts a stack of its own.
JOBS ?= 3
PYTEST := $(BIN)/pytest -n $(JOBS) --dist loadgroup

.PHONY: install demo test quick lint format lock docs benchmark chaos soak

install: .venv/.installed

# Any Python will do to get uv, which finds or fetches the one that .python-version names.
.uv/bin/uv:
	$(PYTHON) -m venv .uv
	.uv/bin/pip install -q --disable-pip-version-check -c requirements.lock uv

.venv/.installed: pyproject.toml requirements.lock .python-version | .uv/bin/uv
	.uv/bin/uv venv -q --clear .venv
	.uv/bin/uv pip install -q --python $(BIN)/python --compile-bytecode -r requirements.lock -e .
	touch $@

demo: install
	$(BIN)/remit demo

test: lint
	$(PYTEST)

quick: install
	REMIT_TEST_BROKER=redis $(PYTEST) -m "not slow"

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: install
	$(BIN)/ruff format
	$(BIN)/ruff check --fix

lock:
	$(BIN)/uv pip compile -q --universal --python-version $(file <.python-version) --extra dev --no-header --no-annotate pyproject.toml -o requirements.lock

docs: install
	$(BIN)/python -m tools.reference

benchmark: install
	$(BIN)/python -m benchmarks.governed_loop

chaos: install
	$(BIN)/python -m tests.operations.chaos

soak: install
	$(BIN)/python -m tests.operations.soak
