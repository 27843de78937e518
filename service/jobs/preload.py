"""Imported by the process that workers are forked from. What it loads, they share."""

import gc
from importlib import import_module

gc.disable()  # All that is made here lives on, so collecting would only take time.
for _name in (
    "jobs.inside",
    "operations.fitting",
    "operations.evaluation",
    "operations.predictions",
):
    import_module(f"service.{_name}")
import_module("core.warmup").load_algorithms()
gc.freeze()
gc.enable()
