"""Fuzz the import of models: `python -m tests.fuzz.model_loader -max_total_time=300`.

It needs `pip install atheris`. With NUMBA_BOUNDSCHECK=1 and an empty NUMBA_CACHE_DIR, a kernel
that reads out of bounds raises too.
"""

import importlib
import pkgutil
import sys

import atheris

import core.kernels

# numba cannot compile instrumented bytecode, so the kernels are imported first.
for module in pkgutil.iter_modules(core.kernels.__path__):
    importlib.import_module(f"core.kernels.{module.name}")

with atheris.instrument_imports(include=["core", "service"], enable_loader_override=False):
    from tests.fuzz.mutations import exercise, mutated, originals


def one_input(choices):
    exercise(*mutated(choices))
    exercise(choices, None)


if __name__ == "__main__":
    originals()
    atheris.Setup([*sys.argv, "-max_len=64", "-len_control=0"], one_input)
    atheris.Fuzz()
