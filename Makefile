PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
READY := .venv/.installed

.PHONY: install demo test lint gpu-check

install: $(READY)

# One pip command: installed later, openmim would downgrade other packages.
$(READY): setup.py
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -e '.[mim,onnx,dev]'
	-$(BIN)/python -m pip install -q pyrealsense2  # the realsense extra, which some platforms lack
	touch $@

demo: $(READY)
	$(BIN)/mmda demo

test: $(READY)
	$(BIN)/python -m pytest -n 2 --dist worksteal

# A GPU machine may have no network. An environment that already has the libraries is used as it is.
gpu-check:
	@if test -f $(READY) || ! $(PYTHON) -c 'import mmpretrain, open_clip' 2>/dev/null; \
	then $(MAKE) -s install && $(BIN)/python tools/gpu_check.py; \
	else PYTHONPATH=.:$$PYTHONPATH $(PYTHON) tools/gpu_check.py; fi

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
