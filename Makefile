PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --constraint constraints.txt

.PHONY: browser demo test lint

demo: $(VENV)/.demo
	$(BIN)/finegrade select --problem "Write a function that reverses a string." \
		"return s" "return s[::-1]" "return ''.join(sorted(s))"

test: $(VENV)/.dev browser
	$(BIN)/pytest

# Without Chromium the tests of pages skip, or fail if CI=true.
browser:
	@if ! command -v chromium >/dev/null && command -v apt-get >/dev/null && [ "$$(id -u)" = 0 ]; then \
		apt-get update && DEBIAN_FRONTEND=noninteractive \
		apt-get install --yes --no-install-recommends chromium fonts-dejavu-core; \
	fi

lint: $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/.demo: $(VENV)/.created pyproject.toml constraints.txt
	$(INSTALL) --editable ".[local]"
	touch $@

$(VENV)/.dev: $(VENV)/.created pyproject.toml constraints.txt
	$(INSTALL) --editable ".[all]" --group dev
	touch $@

# pip reads dependency groups from 25.1 on.
$(VENV)/.created:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("finegrade needs Python 3.11 or later. Name one, as in: make PYTHON=python3.12 $(MAKECMDGOALS)")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install "pip>=25.1"
	touch $@
