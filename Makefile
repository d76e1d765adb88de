PYTHON ?= python3
BIN = .venv/bin

.PHONY: demo serve test check requirements

demo: .venv/installed
	$(BIN)/cytoquorum demo $(if $(PORT),--port $(PORT))

serve: .venv/installed
	$(BIN)/cytoquorum serve $(if $(PORT),--port $(PORT))

test: .venv/installed-dev
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

check: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# After a change to the dependencies in pyproject.toml. Needs uv.
requirements:
	uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate pyproject.toml -o requirements.txt
	uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate pyproject.toml --extra dev \
		-c requirements.txt -o requirements-dev.txt

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: requirements.txt pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -r requirements.txt -e .
	touch $@

.venv/installed-dev: requirements-dev.txt pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -r requirements-dev.txt -e .
	touch $@ .venv/installed
