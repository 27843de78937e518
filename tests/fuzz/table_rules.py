"""Fuzz the reading and typing of tables: `python -m tests.fuzz.table_rules -max_total_time=300`.

It needs `pip install atheris`. Give it a folder of small files to start from, if you have one.
"""

import importlib
import pkgutil
import sys

import atheris

import core.kernels

# numba cannot compile instrumented bytecode, so the kernels are imported first.
for module in pkgutil.iter_modules(core.kernels.__path__):
    importlib.import_module(f"core.kernels.{module.name}")

with atheris.instrument_imports(include=["core"], enable_loader_override=False):
    from tests.fuzz.tables import exercise, spelt


def one_input(content):
    exercise(content)
    exercise(spelt(content))


if __name__ == "__main__":
    atheris.Setup([*sys.argv, "-max_len=2048"], one_input)
    atheris.Fuzz()
