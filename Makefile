# Each target creates the environment that it needs, with uv. The demo's has no PyTorch.
VENV ?= .venv
DEV ?= .venv-dev
# A version, which uv finds or downloads, or an interpreter's path.
PYTHON ?= $(shell cat .python-version)
# Without uv on the path, any python3 installs it here.
UV_VENV ?= .venv-uv
LOCAL_UV := $(if $(shell command -v uv),,$(UV_VENV)/bin/uv)
UV := $(or $(LOCAL_UV),uv)

PYTHON_MISSING = { echo "DAAF needs Python $(PYTHON): install it from python.org or your package manager, and run make again" >&2; exit 1; }

.PHONY: demo test lint wheel references

demo: $(VENV)/installed
	$(VENV)/bin/daaf demo

# Without cached bytecode, every subprocess of a test would compile PyTorch again.
test: $(DEV)/installed
	PYTHONDONTWRITEBYTECODE= OMP_NUM_THREADS=1 $(DEV)/bin/pytest --numprocesses 2 --dist loadfile

lint: $(DEV)/installed
	$(DEV)/bin/ruff check .
	$(DEV)/bin/ruff format --check .
	$(DEV)/bin/mypy
	$(DEV)/bin/lint-imports --no-cache

# Builds the wheel, installs it without extras outside the checkout, and runs the demo there.
wheel: | $(LOCAL_UV)
	directory=$$(mktemp -d) && trap 'rm -rf "$$directory"' EXIT && \
	$(UV) venv --quiet --python $(PYTHON) "$$directory/venv" && \
	$(UV) build --quiet --python "$$directory/venv" --out-dir "$$directory/dist" && \
	$(UV) pip install --quiet --python "$$directory/venv" --only-binary :all: "$$directory"/dist/*.whl && \
	cd "$$directory" && \
	venv/bin/daaf --version && venv/bin/python -c 'from daaf import *' && venv/bin/daaf demo

references: $(DEV)/installed
	$(DEV)/bin/python tests/references/reference_images.py $(if $(AMEND),--amend)

$(VENV)/installed: pyproject.toml $(VENV)/pyvenv.cfg
	$(UV) pip install --quiet --python $(VENV) --editable .
	touch $@

$(DEV)/installed: pyproject.toml $(DEV)/pyvenv.cfg
	$(UV) pip install --quiet --python $(DEV) --editable '.[dev]'
	touch $@

$(VENV)/pyvenv.cfg $(DEV)/pyvenv.cfg: .python-version | $(LOCAL_UV)
	@$(UV) venv --quiet --clear --seed --python $(PYTHON) $(@D) || $(PYTHON_MISSING)

# Outside the checkout, because pyenv's python3 would obey .python-version and may lack that version.
$(UV_VENV)/bin/uv:
	@(cd / && python3 -m venv "$(abspath $(UV_VENV))") && \
	$(UV_VENV)/bin/python -m pip install --quiet uv || $(PYTHON_MISSING)
