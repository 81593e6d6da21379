import json

import pytest

from qtriage.readers import ReadOptions, concatenate, read_batches


def cells_of(tmp_path, records, end="\n"):
    (path := tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, records)) + end)
    return concatenate(read_batches([path], ReadOptions())).cells


@pytest.mark.parametrize("fields", [3, 40, 2500])
def test_every_field_is_a_column_in_the_order_of_the_file(tmp_path, fields):
    records = [{f"has{at}": str(at * row) for at in range(fields, 0, -1)} for row in (1, 2)]
    cells = cells_of(tmp_path, records)
    assert cells.columns == list(records[0])
    assert cells.to_dicts() == records


@pytest.mark.parametrize("end", ["", "\n"])
def test_nested_and_late_fields_stand_where_they_first_appear(tmp_path, end):
    counts = {f"n{at}": at for at in range(50, 0, -1)}
    cells = cells_of(tmp_path, [{"size": 1, "counts": counts}, {"zone": 1, "area": 2}], end)
    assert cells.columns == ["size", *(f"counts.{name}" for name in counts), "zone", "area"]
