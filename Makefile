PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

ifdef ROS_DISTRO
# A sourced distribution brings rclpy, and binaries that were built against its own NumPy.
VENV_FLAGS := --system-site-packages
ROS := "numpy==$(shell $(PYTHON) -c 'import numpy; print(numpy.__version__)')"
else
ROS := -r requirements/ros-kilted.txt
endif

# The ROS wheels set this once they have fixed the library path; a value from another environment would stop them.
unexport _ROS_WHEELS_BOOTSTRAP_COMPLETE

.PHONY: setup demo test lint bench

setup: $(READY)

$(READY): setup.py $(wildcard requirements/*.txt)
	$(PYTHON) -m venv $(VENV_FLAGS) .venv
	$(BIN)/python -m pip install --quiet --editable . -r requirements/tools.txt $(ROS)
	$(BIN)/robocal compile
	touch $@

demo: setup
	$(BIN)/robocal demo

test: setup
	$(BIN)/python -m pytest

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: setup
	$(BIN)/python -m benchmarks
