"""`python -m benchmarks [--data DIR] [job ...]` prints a Markdown table for each job."""

import argparse
import platform
from pathlib import Path

from benchmarks import algorithms, callers, choosing, kmeans, quality, segments, serving, tables
from benchmarks.measure import print_table
from core.kernels.pool import thread_count
from core.warmup import warm_up

JOBS = {
    "profile": segments.profile_against_fit,
    "callers": callers.overheads,
    "choosing-1m": choosing.beside_the_fit,
    "restarts": kmeans.against_restarts,
    "fastest": kmeans.against_the_fastest,
    "lloyd": kmeans.lloyd_alone,
    "silhouette": kmeans.exact_silhouette,
    "algorithms": algorithms.against_peers,
    "select-k": choosing.select_k_speed,
    "families": choosing.generated_families,
    "clouds": choosing.clouds,
    "predict": serving.one_row_predict,
    "reading": tables.reading,
}
PUBLIC_DATA_JOBS = {
    "inertia": quality.known_optima,
    "auto": choosing.public_sets,
    "segments": quality.customer_segments,
    "points": quality.point_sets,
    "text": quality.topics,
}


def main() -> None:
    parser = argparse.ArgumentParser("benchmarks")
    parser.add_argument("jobs", nargs="*", help=", ".join([*JOBS, *PUBLIC_DATA_JOBS]))
    parser.add_argument(
        "--data", type=Path, help="the public data, as docs/performance.md lists it"
    )
    given = parser.parse_args()
    jobs = dict(JOBS)
    if given.data:
        jobs |= {name: lambda job=job: job(given.data) for name, job in PUBLIC_DATA_JOBS.items()}
    if unknown := set(given.jobs) - set(jobs):
        parser.error(f"unknown, or in need of --data: {', '.join(sorted(unknown))}")
    print(f"{platform.machine()}, {thread_count()} cores, Python {platform.python_version()}")
    warm_up()
    for name in given.jobs or jobs:
        print(f"\n### {name}\n")
        print_table(jobs[name]())


main()
