PYTHON ?= python3
SECOND_PYTHON ?= 3.14
UV := $(or $(shell command -v uv),.tools/bin/uv)
BIN := .venv/bin
PARALLEL := --numprocesses auto --maxprocesses 4 --dist loadfile

.PHONY: demo test lint docs test-stack test-versions test-live bench
.PHONY: notebooks test-notebooks refresh-notebooks

demo: .venv/.core  ## Show a direct return, with no key and no network
	@$(BIN)/ddr demo

test: .venv/.dev  ## The quick tests
	$(BIN)/pytest -q $(PARALLEL)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy tests/typing/api.py

docs: .venv/.docs  ## Build the manual into site/; a broken link or name fails it
	$(BIN)/zensical build --clean --strict

test-stack: .venv-stack/.ready  ## Real clients and servers on loopback; needs PostgreSQL's initdb
	.venv-stack/bin/pytest -q tests/stack

test-versions: .venv-lowest/.ready .venv-second/.ready  ## The lowest dependencies; a second Python
	.venv-lowest/bin/pytest -q $(PARALLEL) tests/core tests/tools tests/test_stored_threads.py
	.venv-second/bin/pytest -q $(PARALLEL)

test-live: .venv/.dev  ## Contacts the real weather and search services; never part of CI
	$(BIN)/pytest -q -o addopts="" tests/live

# Set RUNS to a folder of saved runs to replay them, and LOGS to a folder of real logs to
# measure the audit on them.
bench: .venv/.dev .venv/.bench  ## Run it on a machine that is otherwise idle
	$(BIN)/python -m benchmarks.overhead --tokens
	$(BIN)/python -m benchmarks.overhead
	$(BIN)/python -m benchmarks.checks $(if $(RUNS),--runs "$(RUNS)")
	$(BIN)/python -m benchmarks.check_cost $(if $(RUNS),--runs "$(RUNS)")
	$(BIN)/python -m benchmarks.audit_scaling
ifdef LOGS
	$(BIN)/python -m benchmarks.audit_accuracy "$(LOGS)"
endif
ifdef RUNS
	$(BIN)/python -m benchmarks.savings "$(RUNS)"
	$(BIN)/python -m benchmarks.audit_accuracy "$(RUNS)"
endif

notebooks: .venv/.notebooks  ## Open the notebooks in JupyterLab
	$(BIN)/jupyter lab notebooks --LabApp.news_url=None --LabApp.extension_manager=readonly \
		--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate $(LAB_OPTIONS)

test-notebooks: .venv/.dev .venv/.notebooks  ## Execute the notebooks, and change no file
	$(BIN)/pytest -q notebooks

refresh-notebooks: .venv/.notebooks  ## Save the notebooks' output and the README's picture anew
	$(BIN)/python notebooks/upkeep/refresh.py

# Some systems ship Python with pip but no venv, and some the other way round.
.tools/bin/uv:
	@echo "Installing uv into .tools/"
	@$(PYTHON) -m pip install --quiet --target .tools uv 2>/dev/null \
		|| { $(PYTHON) -m venv --clear .tools && .tools/bin/pip install --quiet uv; } \
		|| { echo "Could not install uv: $(PYTHON) needs pip or venv, and a network."; exit 1; }

.venv/pyvenv.cfg: | $(UV)
	@$(UV) venv --quiet --python ">=3.11" .venv

.venv/.core: pyproject.toml | .venv/pyvenv.cfg
	@$(UV) pip install --quiet --python .venv --editable .
	@touch $@

.venv/.dev: pyproject.toml | .venv/pyvenv.cfg
	@$(UV) pip install --quiet --compile-bytecode --python .venv --editable ".[measure]" --group dev
	@touch $@

.venv/.bench: pyproject.toml | .venv/pyvenv.cfg
	@$(UV) pip install --quiet --python .venv --editable ".[measure]" --group bench
	@touch $@

.venv/.docs: pyproject.toml | .venv/pyvenv.cfg
	@$(UV) pip install --quiet --python .venv --group docs
	@touch $@

.venv/.notebooks: pyproject.toml | .venv/pyvenv.cfg
	@$(UV) pip install --quiet --python .venv --editable ".[measure,openai]" --group notebooks
	@touch $@

.venv-stack/.ready: pyproject.toml | $(UV)
	@$(UV) venv --quiet --clear --python ">=3.11" $(@D)
	@$(UV) pip install --quiet --python $(@D) --editable ".[measure]" --group stack
	@touch $@

# Each dependency is pinned to its own lower bound, so a bound that cannot be installed fails here.
.venv-lowest/.ready: pyproject.toml | $(UV)
	@$(UV) venv --quiet --clear --python ">=3.11" $(@D)
	@$(UV) pip compile --quiet --python $(@D) --no-deps --resolution lowest $< -o $(@D)/pins.txt
	@$(UV) pip install --quiet --python $(@D) --editable ".[measure]" --group dev -c $(@D)/pins.txt
	@touch $@

# Wheels only, so that a dependency that needs a compiler fails here.
.venv-second/.ready: pyproject.toml | $(UV)
	@$(UV) venv --quiet --clear --python "$(SECOND_PYTHON)" $(@D)
	@$(UV) pip install --quiet --python $(@D) --only-binary :all: -r $< --extra measure --group dev
	@$(UV) pip install --quiet --python $(@D) --no-deps --editable .
	@touch $@
