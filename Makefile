PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready

# Extra options for a target's command, such as ARGS="--out results/today".
ARGS ?=

.PHONY: setup bench reference test lowest lint pins docs samples notebooks check-table postgres postgres-down \
	mongodb mongodb-down microbench sweeps speed timings verdicts forecasts inspection profiles capacity cleanup cleanup_trials recordings row_limits

setup: $(READY)

$(READY): pyproject.toml requirements.txt
	test -x $(BIN)/uv || { $(PYTHON) -m venv $(VENV) && \
		$(BIN)/python -m pip install --quiet $$(grep '^uv==' requirements.txt); }
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(VENV) -r requirements.txt -e .
	$(BIN)/python -m compileall -q bench scenarios
	touch $@

# `append` makes two updates a turn, so delta:1000 snapshots at turns 500 and 1,000.
bench: $(READY)
	$(BIN)/ckptbench run append chat chain --durability sync,async,exit \
		--turns append=250,500,1000 --turns chat=50,100,200 --turns chain=1,2,4 $(ARGS)

reference: $(READY)
	rm -rf results/reference
	$(MAKE) bench ARGS="--out results/reference"
	gzip -9n results/reference/growth.csv results/reference/samples.csv

# The longest files come first, so that the two processes end together.
test: $(READY)
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder -m "not sweep" \
		tests/network tests/integration tests/unit --ignore tests/network/test_lowest_versions.py

# A small grid, and every other command, on the lowest versions that pyproject.toml allows.
lowest: $(READY)
	$(BIN)/pytest tests/network/test_lowest_versions.py

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

pins: $(READY)
	$(BIN)/uv pip compile --quiet pyproject.toml --all-extras --group dev --universal \
		--python-version 3.11 --no-annotate --custom-compile-command "make pins" -o requirements.txt

docs: $(READY)
	$(BIN)/python docs/generate.py

samples: $(READY)
	$(BIN)/python docs/samples.py $(ARGS)

notebooks: $(READY)
	$(BIN)/python notebooks/refresh.py

check-table: $(READY)
	$(BIN)/python benchmarks/check_table.py $(ARGS)

# These time or test ckptbench itself; docs/contributing/benchmarks.md has their figures.
microbench: $(READY)
	$(BIN)/pytest benchmarks/test_micro.py $(ARGS)

sweeps: $(READY)
	PYTHONPATH=tests $(BIN)/pytest -p conftest benchmarks/test_sweeps.py $(ARGS)
	$(BIN)/pytest -m sweep $(ARGS)

timings: $(READY)
	$(BIN)/pytest -q -s benchmarks/test_timings.py --benchmark-quiet $(ARGS)

speed verdicts forecasts inspection profiles capacity cleanup cleanup_trials recordings row_limits: $(READY)
	PYTHONPATH=tests $(BIN)/python benchmarks/$@.py $(ARGS)

postgres:
	docker compose up --detach --wait
	@echo "export CKPTBENCH_POSTGRES_URL=postgresql://ckptbench:ckptbench@127.0.0.1:54329/ckptbench"

mongodb:
	docker compose up --detach --wait mongodb
	@echo "export CKPTBENCH_MONGODB_URL=mongodb://ckptbench:ckptbench@127.0.0.1:27029"

postgres-down:
	docker compose down --volumes

mongodb-down:
	docker compose rm --stop --force --volumes mongodb
