PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python
PIN := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate

.PHONY: install serve test bench openapi pins

install: .venv/installed

serve: install
	$(BIN)/covey serve $(ARGS)

test: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder $(ARGS)

bench: .venv/installed-peers .venv/mlserver/bin/mlserver .venv/constrained/installed
	MLSERVER=.venv/mlserver/bin/mlserver CONSTRAINED_PYTHON=.venv/constrained/bin/python \
		$(BIN)/python -m benchmarks $(ARGS)

openapi: install
	$(BIN)/covey openapi > openapi/openapi.json

pins: $(BIN)/uv
	$(PIN) pyproject.toml --extra scale -o requirements/base.txt
	$(PIN) pyproject.toml --all-extras --group test -c requirements/base.txt -o requirements/test.txt
	$(PIN) pyproject.toml --all-extras --group test --group peers -c requirements/test.txt -o requirements/peers.txt

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Covey needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv==0.14.0

.venv/installed: requirements/base.txt pyproject.toml | $(BIN)/uv
	@echo "Installing Covey into .venv"
	$(INSTALL) -r requirements/base.txt -e .
	$(BIN)/python -m compileall -q core service client
	@touch $@

.venv/installed-%: requirements/%.txt .venv/installed
	$(INSTALL) -r $<
	@touch $@

# These two peers pin other versions of Covey's own libraries, so each gets its own environment.
.venv/mlserver/bin/mlserver: | $(BIN)/uv
	$(BIN)/uv venv --quiet --python $(BIN)/python .venv/mlserver
	$(BIN)/uv pip install --quiet --python .venv/mlserver mlserver==1.7.1 mlserver-sklearn==1.7.1

.venv/constrained/installed: | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/constrained
	$(BIN)/uv pip install --quiet --python .venv/constrained k-means-constrained==0.9.1
	@touch $@
