# Needs only Python 3.11 or later. Everything else goes into .venv, at the versions that CI uses.
PYTHON ?= python3
BIN = .venv/bin
READY = .venv/ready

.PHONY: demo test accuracy lint floors pins

demo: $(READY)
	@$(BIN)/betterworld demo

test: $(READY)
	$(BIN)/pytest -n 2 --dist loadgroup --no-loadscope-reorder

# The checks of accuracy that are too long for the tests.
accuracy: $(READY)
	$(BIN)/python -m benchmarks.gains

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# A short run on the lowest versions that pyproject.toml allows.
floors: $(READY)
	$(BIN)/uv venv -q --clear --python $(BIN)/python .ci/floors
	$(BIN)/uv pip install -q --compile-bytecode --python .ci/floors --resolution lowest-direct \
		-e ".[dask,delta,s3,sklearn]"
	$(BIN)/uv pip install -q --python .ci/floors pytest
	.ci/floors/bin/pytest -q tests/promises tests/project/test_any_size.py -k "not cross_the"

pins: $(READY)
	$(BIN)/uv pip compile pyproject.toml --all-extras --group dev --universal --python-version 3.11 \
		--no-header --no-annotate --upgrade -q -o .ci/pins.txt

$(READY): pyproject.toml .ci/pins.txt
	@echo "Installing into .venv" >&2
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(BIN)/pip install -q --disable-pip-version-check uv
	@$(BIN)/uv pip install -q --compile-bytecode --python $(BIN)/python -c .ci/pins.txt \
		-e ".[dask,delta,s3,sklearn]" --group dev
	@touch $@
