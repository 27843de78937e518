"""Imported by the process that workers are forked from. What it loads, they share."""

import gc

import service.jobs.inside
import service.operations.evaluation
import service.operations.fitting
import service.operations.predictions  # noqa: F401
from core.warmup import load_algorithms

load_algorithms()
gc.freeze()
