import io
import pickle
import tracemalloc
import zipfile

import numpy as np
import pytest

from core.errors import InvalidError, UnreadableError
from core.lifecycle.update import UpdateOptions, update
from service.operations.exchange import read_export
from service.storage.formats import dump_model
from tests.fuzz.mutations import RESHAPES, exercise, mutated, originals, packed, parts_of
from tests.support import predicted, table


def test_every_kind_of_model_comes_back_the_same():
    for model, rows in originals():
        again = read_export(dump_model(model))
        assert again.summary == model.summary
        for own, other in zip(predicted(model, rows)[0], predicted(again, rows)[0], strict=True):
            np.testing.assert_array_equal(own, other)


def test_an_array_of_another_shape_is_refused_in_every_kind_of_model():
    for model, _ in originals():
        meta, arrays = parts_of(model)
        for name, array in arrays.items():
            for reshaped in (change(array) for change in RESHAPES[3:5] if array.size):
                with pytest.raises(UnreadableError):
                    read_export(packed(meta, arrays | {name: reshaped}))


def test_damaged_files_are_refused_or_safe_to_use():
    random = np.random.default_rng(0)
    accepted = [exercise(*mutated(random.bytes(64))) for _ in range(120)]
    assert 0 < sum(accepted) < 60


def with_arrays(members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return pickle.dumps({"format": 1, "meta": "{}", "arrays": file.getvalue()})


def npy(shape, kind="<f8"):
    header = {"descr": kind, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), header)
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no Covey model"),
        (b"a,b\n1,2\n", "no Covey model"),
        (pickle.dumps({"format": print}), "names the code"),
        (b"\x80\x04Nr\xff\xff\xff\x0f.", "no Covey model"),
        (b"\x80\x04\x8e" + (2**40).to_bytes(8, "little") + b".", "only 1 remain"),
        (b"\x80\x04" + b"(" * 10**6, "more than a model"),
        (with_arrays({"a0.npy": npy((2**21,)) + bytes(2**24)}, zipfile.ZIP_DEFLATED), "larger"),
        (with_arrays({"a0.npy": npy((10**8, 8))}), "too large"),
        (with_arrays({"a0.npy": npy((10**8, 0))}), "too large"),
        (with_arrays({"a0.npy": npy((1,), "|O")}), "not one of numbers"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_small_file_cannot_run_code_or_ask_for_memory(content, cause):
    tracemalloc.start()
    try:
        with pytest.raises(UnreadableError, match=cause):
            read_export(content)
        assert tracemalloc.get_traced_memory()[1] < 4_000_000
    finally:
        tracemalloc.stop()


def changed(original, path, value):
    """`path` leads to a value, or to an array, all of whose numbers then become `value`."""
    model, rows = originals()[original]
    meta, arrays = parts_of(model)
    *steps, last = (int(step) if step.isdecimal() else step for step in path.split("."))
    holder = meta
    for step in steps:
        holder = holder[step]
    if isinstance(holder[last], str) and holder[last] in arrays:
        arrays[holder[last]][:] = value
    else:
        holder[last] = value
    return packed(meta, arrays), rows


@pytest.mark.parametrize(
    "change",
    [
        (0, "labeller.ids", 1),
        (0, "labeller.ids", 2**31 - 1),
        (0, "summary.lineage.next_id", 0),
        (0, "summary.clusters.0.share", "NaN"),
        (0, "summary.config.algorithm", "gmm"),
        (0, "assigner.centres", np.inf),
        (0, "plan.levels", 1),
        (1, "plan.sources.6.width", 2**40),
        (1, "plan.sources.7.encoder.buckets", 2**30),
        (3, "assigner.factors", 0),
        (4, "assigner.children", 1),
        (6, "assigner.labels", 2**31 - 1),
        (6, "assigner.eps", 0),
        (9, "assigner.medoids", 12),
    ],
    ids=str,
)
def test_parts_that_disagree_are_refused(change):
    with pytest.raises(UnreadableError):
        read_export(changed(*change)[0])


def test_a_centre_whose_distance_overflows_is_refused_by_an_update():
    model, rows = originals()[0]
    centres = model.assigner.centres.copy()
    centres[0, 0] = 1e300
    far = read_export(dump_model(model.changed(assigner=model.assigner.changed(centres=centres))))
    with np.errstate(all="ignore"), pytest.raises(InvalidError, match="inertia overflows"):
        update("m_old", far, table(rows), UpdateOptions())
