PYTHON ?= python3
# The tests start hundreds of Python processes, which should not each compile the source again.
unexport PYTHONDONTWRITEBYTECODE
BIN := .venv/bin
VENV := .venv/.installed
LOCK := $(BIN)/uv pip compile --quiet --universal --python-version 3.15 --no-header --no-annotate pyproject.toml --extra dashboard --extra operator --extra sql

.PHONY: help demo test test-slow test-versions test-dashboard test-redis e2e bench chaos lint format docs reference crds lock

help: ## List these targets
	@sed -n 's/^\([a-z0-9-]*\):.*## /\1\t/p' Makefile

demo: $(VENV) ## Import a CSV through a local API server, Valkey, the operator and three workers; or ARGS=--dashboard
	@$(BIN)/python -m dev.demo $(ARGS)

test: $(VENV) ## Run the unit and integration tests on real servers; ARGS go to pytest
	$(BIN)/pytest --numprocesses=4 --dist=loadgroup --ignore=tests/e2e --ignore=tests/dashboard/live -m "not slow" $(ARGS)

test-slow: $(VENV) ## Run those tests that take over 10 s each
	$(BIN)/pytest --numprocesses=4 --dist=loadgroup --ignore=tests/e2e --ignore=tests/dashboard/live -m slow $(ARGS)

test-versions: $(VENV) ## Test with the lowest dependencies that the package allows
	$(BIN)/python -m dev.versions $(ARGS)

test-dashboard: $(VENV) ## Test the dashboard in a browser, and the examples in curl and Node; needs chromium and curl
	$(BIN)/pytest --numprocesses=2 --dist=loadfile tests/dashboard/live $(ARGS)

test-redis: $(VENV) ## Run the store's tests on Redis 7.0, Redis 8 and a Redis Cluster too
	for server in redis-7.0 redis-8 redis-cluster; do \
	  STORE_SERVER=$$server MACHINE_RUNS=40 $(BIN)/pytest --quiet --numprocesses=3 \
	    tests/runtime/behaviour tests/runtime/store tests/runtime/worker/test_running.py $(ARGS) || exit; \
	done

e2e: $(VENV) ## Test the image and the chart on real pods: in kind, or on E2E_KUBECONFIG
	$(BIN)/pytest tests/e2e --timeout=600 $(ARGS)

bench: $(VENV) ## Measure Towline against its peers; ARGS=--help lists the scenarios
	@$(BIN)/python -m benchmarks $(ARGS)

chaos: $(VENV) ## Run every kind of job under faults, and check that nothing is lost; ARGS=--long for more
	@$(BIN)/python -m chaos $(ARGS)

lint: $(VENV) ## Check style, types and layers
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$$($(BIN)/python -m dev.tools selene) worker/towline/store/lua

format: $(VENV) ## Mend what lint can mend by itself
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

docs: $(VENV) ## Build the manual as a site, in site/, and fail on a broken link
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

reference: $(VENV) ## Write docs/reference/ from the docstrings, the CRDs, the chart and the command line
	$(BIN)/python -m dev.reference

crds: $(VENV) ## Generate crds/ from the models, and the copy in the chart
	$(BIN)/python -m towline.manifests.crds crds/
	cp crds/*.yaml charts/towline/files/crds/

lock: $(VENV) ## Pin what pyproject.toml asks for; ARGS=--upgrade moves to newer versions
	$(LOCK) --extra otel --group dev --output-file requirements/dev.txt $(ARGS)
	$(LOCK) --constraints requirements/dev.txt --output-file requirements/image.txt

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements/dev.txt uv

$(VENV): pyproject.toml requirements/dev.txt | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venv --requirements requirements/dev.txt --editable .
	@touch $@
