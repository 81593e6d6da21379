import polars as pl

from qtriage.data.synthetic import synthetic_flows


def test_predict_adds_novelty_with_digits_enough_to_order_far_rows(qtriage, saved, flows, model):
    far = pl.concat([flows[:1]] * 3).with_columns(packets=pl.Series([10**6, 10**8, 10**10]))
    data = saved(pl.concat([flows[:1], far], how="vertical_relaxed"))
    assert "novelty" not in qtriage("predict", model, data).csv().columns
    ranks = qtriage("predict", model, data, "--novelty").csv()["novelty"].cast(float)
    assert 0 <= ranks[0] < 0.99 < ranks[1] < ranks[2] < ranks[3] < 1


def test_benign_rows_alone_train_a_model_that_ranks_by_novelty(qtriage, saved):
    rows = synthetic_flows().gather_every(5)
    benign = saved(rows.filter(label="benign"), "benign.csv")
    assert "tells no classes apart" in qtriage("train", benign, "-o", "m").err
    later = synthetic_flows(seed=1).gather_every(5)
    lines = qtriage("predict", "m", saved(later)).csv().with_columns(later["label"])
    harmless, attacks = lines.filter(label="benign"), lines.filter(pl.col("label") != "benign")
    assert (harmless["prediction"] == "review").mean() < 0.03
    assert attacks["novelty"].cast(float).median() > 0.9
    for command in ("inspect", "m"), ("evaluate", "m", "flows.csv", "--html", "report.html"):
        qtriage(*command)
    assert "one class" in qtriage("validate", benign, status=3).err
