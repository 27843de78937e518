"""A table with too many points for one pass is placed in parts, to the same answer."""

import json

import pytest

from core.blocks import base
from service.decoding import Upload
from service.operations import predictions
from service.operations.fitting import fit_model
from service.settings import Settings
from service.storage.store import Store


def upload(**body):
    return Upload(json.dumps(body).encode(), "", "", 1 << 20)


@pytest.mark.parametrize("fitted_day", ["2023-02-{}", "02/{}/2023"])
def test_parts_read_and_return_their_cells_as_the_whole_table_does(
    fitted_day, tmp_path, monkeypatch
):
    store = Store.of(Settings(data_dir=tmp_path))
    fitted = [{"spend": 1 + at % 2 * 9.5, "day": fitted_day.format(13 + at)} for at in range(12)]
    model = fit_model(store, upload(data=fitted, k=2, features=["spend", "day"]))
    # Only the last row tells the decimal mark, and that the day comes first.
    notes = [1, "a", None, 2.5, True, {"b": [1]}] * 5
    rows = [{"spend": "1,250", "day": "01/02/2023", "note": note} for note in notes]
    rows[-1] |= {"spend": "10,5", "day": "25/02/2023"}
    rows[17]["spend"], rows[23]["day"] = "ask", "soon"
    options = {"on_error": "skip", "explain": True, "keep_columns": "*"}
    request = upload(model_id=model.model_id, data=rows, **options)
    whole = json.loads(predictions.predict_rows(store, request, "").content)

    monkeypatch.setattr(predictions, "_MOST_NUMBERS", 0)
    monkeypatch.setattr(base, "_MOST_CELLS", 14)
    with predictions.predict_rows(store, request, "").file as file:
        file.seek(0)
        in_parts = json.load(file)
    store.database.engine.dispose()

    assert in_parts | {"warnings": []} == whole | {"warnings": []}
    assert in_parts["columns"]["note"] == notes
    assert [error["index"] for error in in_parts["errors"]] == [17, 23]
    assert in_parts["labels"][0] == 0 != in_parts["labels"][-1]
