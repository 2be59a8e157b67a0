# Needs only Python 3.11 or later: every target builds .venv first.
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
ENV := $(VENV)/.installed
# A target that runs $(NPM) lists $(MODULES). Node is fetched if the machine has none.
NPM := $(BIN)/python -m cashout_local.node npm
MODULES := node_modules/.installed
# A test target runs one folder, on two workers. ARGS takes their place, and may name files or -k.
PYTEST = $(BIN)/pytest $(or $(ARGS),$(WORKERS))
WORKERS := -n 2 --dist loadgroup
# The integration tests that test-containers also runs, with the servers in containers.
ON_CONTAINERS := $(patsubst %,tests/integration/test_%.py,cashouts settlement schema)
# Like pip, trust the machine's certificate authorities, as one must behind a company's proxy.
INSTALL := $(BIN)/uv pip install --quiet --system-certs --python $(BIN)/python --no-deps
COMPILE := $(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 \
	--generate-hashes --custom-compile-command "make lock"
# The newest Python that the image uses, and a command that fetches it and prints its folder.
IMAGE_PYTHON = $(shell sed -n 's/^FROM python:\([0-9.]*\).*/\1/p' Dockerfile | sort -V | tail -1)
FETCH_PYTHON = $(BIN)/python -c 'from cashout_local.stack import conda_prefix; \
	print(conda_prefix(["python $(IMAGE_PYTHON).*", "python-gil"]))'
# Without cached bytecode, each of the many services that the tests start takes twice as long.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help install run demo test test-unit test-integration test-ts test-newest-python \
	test-browser test-clients test-install test-release test-resilience test-deploy test-containers \
	test-faults faults bench lint generate lock

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-19s %s\n", $$1, $$2}' Makefile

install: $(ENV) ## Put the cashout command in .venv/bin

run: $(ENV) ## Open the My bets page on sample bets and a simulated live match
	@$(BIN)/python -m cashout_local.sample

demo: $(ENV) ## Follow a few cashouts through real Kafka and PostgreSQL
	$(BIN)/cashout demo

test: $(ENV) $(if $(ARGS),,test-ts) ## Run the next three; ARGS="-k relay" runs only pytest, with those
	$(PYTEST)

test-unit: $(ENV) ## Run the tests that need no server
	$(PYTEST) -o testpaths=tests/unit

test-integration: $(ENV) ## Test the services on real Kafka and PostgreSQL
	$(PYTEST) -o testpaths=tests/integration

test-ts: $(MODULES) ## Test the TypeScript client
	$(NPM) test

test-newest-python: $(ENV) ## Run the unit tests on the Python of the Dockerfile, from conda-forge
	folder=$$($(FETCH_PYTHON)) && \
		$(MAKE) test-unit VENV=$(VENV)/python$(IMAGE_PYTHON) PYTHON="$$folder/bin/python"

test-browser: $(ENV) $(MODULES) ## Test the My bets page and the console in Chromium
	$(BIN)/pytest $(ARGS) -o testpaths=tests/browser

test-clients: $(ENV) $(MODULES) ## Build the four clients, and test them against a real gateway
	$(BIN)/pytest $(ARGS) -o testpaths=tests/clients

test-install: $(ENV) ## Test installs from a wheel and from git, the stack, the demo and the go-live guide
	$(PYTEST) -o testpaths=tests/install

test-release: $(ENV) $(MODULES) ## Test upgrades from earlier releases, and that no public name is gone
	$(PYTEST) -o testpaths=tests/release

test-resilience: $(ENV) ## Test outages, restores, failovers, backlogs, changes to topics and live feeds
	$(PYTEST) -o testpaths=tests/resilience

test-deploy: $(ENV) ## Test the Helm chart, the alerts, the doctor, PgBouncer, roles, ACLs and TLS
	$(PYTEST) -o testpaths=tests/deploy

test-containers: $(ENV) ## Test the image, the compose file and testcontainers, on Docker or Podman
	$(BIN)/python -m tests.containers $(ARGS) -o testpaths="tests/containers $(ON_CONTAINERS)"

test-faults: $(ENV) ## Test that a short fault campaign is clean, and that it finds planted bugs
	$(BIN)/pytest $(ARGS) -o testpaths=tests/long/faults

faults: $(ENV) ## Run the fault campaign; ARGS="--seed 2 --commands 50000 --faults 25"
	$(BIN)/python -m tests.long.faults $(ARGS)

bench: $(VENV)/.bench ## Run the benchmark; ARGS="compare burst" runs those parts, ARGS=--tiny checks all
	$(BIN)/python -m tests.long.benchmarks $(ARGS)

lint: $(ENV) $(MODULES) ## Check style, types, layers and that generated files are current
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m cashout_tools.schemas --check
	$(NPM) run lint

generate: $(ENV) $(MODULES) ## Write the schemas, API documents and TypeScript types, and build the pages
	$(BIN)/python -m cashout_tools.schemas
	$(NPM) run generate -w @cashout/client
	$(NPM) run build -w @cashout/web

lock: $(BIN)/uv ## Pin what pyproject.toml asks for; ARGS=--upgrade takes newer releases
	$(COMPILE) --extra dev --output-file requirements/dev.txt $(ARGS)
	$(COMPILE) --extra bench --constraint requirements/dev.txt --output-file requirements/bench.txt $(ARGS)
	$(COMPILE) --constraint requirements/dev.txt --output-file requirements/runtime.txt

$(BIN)/uv:
	$(MAKE) install

$(VENV)/.bench: $(ENV) requirements/bench.txt
	@$(INSTALL) --require-hashes -r requirements/bench.txt
	@touch $@

$(MODULES): package-lock.json | $(ENV)
	$(NPM) ci --ignore-scripts
	@touch $@

# pip installs only uv, from its pinned and hashed entry in dev.txt. uv installs the rest faster.
$(ENV): pyproject.toml requirements/dev.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "Cashout needs Python 3.11 or later. Name one: make PYTHON=python3.12"; exit 1; }
	@echo "Installing the pinned Python packages into $(VENV) ..."
	@test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	@sed -n '/^uv==/,/[^\\]$$/p' requirements/dev.txt > $(VENV)/uv.txt
	@$(BIN)/pip install --quiet --no-deps --require-hashes -r $(VENV)/uv.txt
	@$(INSTALL) --compile-bytecode --require-hashes -r requirements/dev.txt
	@$(INSTALL) --no-build-isolation --editable .
	@touch $@
