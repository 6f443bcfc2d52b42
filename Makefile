PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.DEFAULT_GOAL := help
.PHONY: help install demo test lint format contracts lock bench calibrate chaos simulate check-deploy check-image check-client

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  %-14s %s\n", $$1, $$2}' Makefile

$(READY): pyproject.toml requirements.lock
	test -x $(BIN)/uv || { $(PYTHON) -m venv .venv && $(BIN)/pip install --quiet uv; }
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -r requirements.lock
	$(BIN)/uv pip install --quiet --python $(BIN)/python --no-deps --editable .
	$(BIN)/python -m compileall -q contracts libs services
	$(BIN)/python -c "from troth_stats.warming import warm; warm()"
	touch $@

install: $(READY) ## Install Troth and its development tools into .venv

demo: $(READY) ## Run the whole story on a throwaway stack
	$(BIN)/troth demo

test: $(READY) ## Run the tests against real PostgreSQL and NATS (ARGS goes to pytest)
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

lint: $(READY) ## Check style, types, imports and the generated contracts
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python contracts/generate.py --check
	$(BIN)/python docs/generate.py --check

format: $(READY) ## Format the code
	$(BIN)/ruff check --fix --select I .
	$(BIN)/ruff format .

contracts: $(READY) ## Regenerate OpenAPI, AsyncAPI, the JSON Schemas and the references
	$(BIN)/python contracts/generate.py
	$(BIN)/python docs/generate.py

lock: ## Pin the dependencies in requirements.lock
	$(BIN)/uv pip compile --quiet --universal --generate-hashes --no-header --python-version 3.11 \
		--group dev pyproject.toml --output-file requirements.lock

bench: $(READY) ## Measure speed and memory against peers (ARGS names benchmarks)
	$(BIN)/python -m tests.bench $(ARGS)

calibrate: $(READY) ## Simulate false passes and power for every default interval
	$(BIN)/python -m tests.calibration $(ARGS)

chaos: $(READY) ## Inject seeded faults into five services of two replicas each, and audit the result
	$(BIN)/python -m tests.chaos $(ARGS)

simulate: $(READY) ## Drive the deciders through 100,000 commands with conflicts, repeats and crashes
	$(BIN)/python -m tests.simulation $(ARGS)

check-deploy: $(READY) ## Check the chart and the compose file against real servers on loopback
	$(BIN)/python -m tests.deploy $(ARGS)

check-image: $(READY) ## Build the image with buildah, as root, and run the main job in it
	$(BIN)/pytest -s tests/deploy/image.py $(ARGS)

check-client: $(READY) ## Install troth-client from a wheel, an sdist and git, measure it and use it
	$(BIN)/pytest -s tests/client_installs.py $(ARGS)
