import polars as pl
import pytest

from qtriage.errors import DataError
from qtriage.readers import Table
from qtriage.studies.sinner.holdout import hold_out
from qtriage.studies.sinner.published import PAPER_SETS


def rows(counts, trace=lambda row: ["open", f"call{row}", "open"], **columns):
    labels = [name for name, count in counts.items() for _ in range(count)]
    cells = pl.DataFrame({"api": [trace(row) for row in range(len(labels))], **columns})
    return Table(cells, labels=pl.Series(labels))


@pytest.mark.parametrize(("name", "length"), [("catak", 512), ("oliveira", 100)])
def test_repeats_go_before_the_cut(name, length):
    data = rows({"a": 100, "b": 100}, lambda row: ["Open", "open", "read"] * 300 * (row % 2))
    held = hold_out(data, PAPER_SETS[name], None, 0)
    assert held.X["api"].unique().sort().to_list() == [[], ["open", "read"] * (length // 2)]


def test_oliveira_loses_benign_rows_and_small_families():
    data = rows({"benign": 200, "trojan": 150, "miner": 100, "worm": 99})
    held = hold_out(data, PAPER_SETS["oliveira"], None, 0)
    assert dict(held.y_test.value_counts().iter_rows()) == {"trojan": 30, "miner": 20}
    assert "299 rows" in held.notes[0]
    assert held.differences == ["There are 2 classes here, and 9 in the paper."]


def test_virusshare_keeps_two_more_families_than_virussample():
    data = rows(dict.fromkeys(["Trojan", "Agent", "Downloader", "Ransomware", "Riskware"], 5))
    kept = [set(hold_out(data, PAPER_SETS[n], None, 0).y) for n in ("virussample", "virusshare")]
    assert kept == [{"Trojan", "Agent"}, {"Trojan", "Agent", "Downloader", "Ransomware"}]
    with pytest.raises(DataError, match="--like none"):
        hold_out(rows({"a": 5, "b": 5}), PAPER_SETS["virusshare"], None, 0)


def test_a_row_is_seen_if_it_equals_a_training_row_once_reduced():
    data = rows({"a": 50, "b": 50}, lambda row: ["open"] * (row + 1) if row < 50 else [f"c{row}"])
    held = hold_out(data, None, None, 0)
    assert held.seen.tolist() == (held.y_test == "a").to_list()


def test_a_subset_keeps_the_class_mix_and_tests_every_class():
    held = hold_out(rows({"a": 700, "b": 290, "c": 10}), None, 100, 0)
    counts = dict(pl.concat([held.y, held.y_test]).value_counts().iter_rows())
    assert counts == {"a": 70, "b": 29, "c": 5}
    assert set(held.y_test) == {"a", "b", "c"}


def test_columns_beside_the_calls_are_named_as_left_out():
    held = hold_out(rows({"a": 10, "b": 10}, size=[1.5, 2.5] * 10), None, None, 0)
    assert held.X.columns == ["api"]
    assert "'size'" in held.notes[0]
