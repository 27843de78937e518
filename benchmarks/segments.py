"""What it costs to profile a model, beside the call that fitted it."""

import io
from collections.abc import Iterator
from functools import partial

import polars as pl

from benchmarks.measure import Row, blobs, duration, shape, timed
from benchmarks.servers import covey_server


def profile_against_fit() -> Iterator[Row]:
    points = blobs(1_000_000, 16, 8, 4.0)
    frame = pl.DataFrame(
        (100 * points.astype(float)).round(2), [f"{c}_x" for c in "abcdefghijklmnop"]
    )
    parquet = io.BytesIO()
    frame.write_parquet(parquet)
    bodies = {"CSV": frame.write_csv().encode(), "Parquet": parquet.getvalue()}
    with covey_server() as client:
        for kind, body in bodies.items():
            fit = timed(partial(client.post, "/fit?k=8", content=body, timeout=300), budget=3)
            model = fit.result.raise_for_status().json()["model_id"]
            profile = timed(partial(client.get, f"/models/{model}/profile", timeout=300), budget=2)
            profile.result.raise_for_status()
            yield {
                f"{shape(points)}, k = 8": kind,
                "`/fit`": duration(fit.seconds),
                "`/profile`": duration(profile.seconds),
                "ratio": f"{profile.seconds / fit.seconds:.2f}",
            }
