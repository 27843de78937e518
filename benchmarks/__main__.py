"""`python -m benchmarks [--data DIR] [job ...]` prints a Markdown table for each job."""

import argparse
import platform
from pathlib import Path
from pkgutil import resolve_name

from benchmarks.measure import print_table
from core.kernels.pool import thread_count
from core.warmup import warm_up

# By name, since each module imports its own peers.
JOBS = {
    "whole": "whole:whole_calls",
    "others": "others:other_calls",
    "others-more": "others:on_more_tables",
    "catalog": "catalog:catalog_calls",
    "interfaces": "interfaces:from_a_file",
    "growth": "whole:growth",
    "start": "whole:start",
    "predict": "serving:one_row_predict",
    "callers": "callers:overheads",
    "load": "load:under_load",
    "restarts": "kmeans:against_restarts",
    "fastest": "kmeans:against_the_fastest",
    "lloyd": "kmeans:lloyd_alone",
    "silhouette": "kmeans:exact_silhouette",
    "algorithms": "algorithms:against_peers",
    "reading": "tables:reading",
    "profile": "segments:profile_against_fit",
    "select-k": "choosing:select_k_speed",
    "choosing-1m": "choosing:beside_the_fit",
    "families": "choosing:generated_families",
    "clouds": "choosing:clouds",
    "inherit": "lifecycle:fresh_samples",
    "update": "lifecycle:ten_updates",
    "drift": "lifecycle:drift_alarms",
    "recording": "lifecycle:recording_cost",
    "shared": "scale:shared_predict",
    "large": "scale:large_tables",
    "dask-ml": "scale:against_dask_ml",
}
PUBLIC_DATA_JOBS = {
    "inertia": "quality:known_optima",
    "auto": "choosing:public_sets",
    "segments": "quality:customer_segments",
    "points": "quality:point_sets",
    "text": "quality:topics",
    "retail": "lifecycle:retail_customers",
}


def main() -> None:
    parser = argparse.ArgumentParser("benchmarks")
    parser.add_argument("jobs", nargs="*", help=", ".join([*JOBS, *PUBLIC_DATA_JOBS]))
    parser.add_argument(
        "--data", type=Path, help="the public data, as docs/performance.md lists it"
    )
    given = parser.parse_args()
    jobs = JOBS | (PUBLIC_DATA_JOBS if given.data else {})
    if unknown := set(given.jobs) - set(jobs):
        parser.error(f"unknown, or in need of --data: {', '.join(sorted(unknown))}")
    print(f"{platform.machine()}, {thread_count()} cores, Python {platform.python_version()}")
    warm_up()
    for name in given.jobs or jobs:
        print(f"\n### {name}\n")
        job = resolve_name(f"benchmarks.{jobs[name]}")
        print_table(job(given.data) if name in PUBLIC_DATA_JOBS else job())


main()
