import polars as pl


def test_data_is_described_with_its_leaks_duplicates_and_bad_cells(qtriage, saved, flows):
    table = pl.concat([flows, flows.head(2), flows.tail(1).with_columns(label=pl.lit("scan"))])
    table = table.with_columns(
        table["packets"].cast(str).scatter(500, "oops"), bad=pl.col("label") != "benign"
    )
    report = qtriage("inspect", saved(table), "--json").json()
    assert (report["rows"], report["classes"]["scan"]) == (1003, 56)
    assert (report["duplicates"], report["conflicts"]) == (3, 2)
    assert report["columns"]["bad_cells"] == {"packets": 1}
    assert list(report["columns"]["dropped"]) == ["id", "src_ip", "bad"]


def test_data_needs_no_labels(qtriage, saved, flows):
    assert "1,000 rows, no label column" in qtriage("inspect", saved(flows.drop("label"))).out


def test_a_model_is_described_by_folder_or_by_file(qtriage, model):
    report = qtriage("inspect", model, "--json").json()
    assert (report["classes"]["exfiltration"], report["settings"]["steps"]) == (4, 200)
    assert qtriage("inspect", model / "model.safetensors", "--json").json() == report


def test_a_model_shows_the_form_of_its_traces(qtriage, saved):
    traces = pl.DataFrame(
        {
            "api": ["NtOpenFile NtClose NtOpenFile", "GetTickCount NtClose"] * 20,
            "label": [0, 1] * 20,
        }
    )
    qtriage("train", saved(traces), "-o", "model", "--set", "steps=20")
    assert "no call twice in a row, at most 3 calls" in qtriage("inspect", "model").out
