import polars as pl

from qtriage.schema.labels import align_labels, clean_labels


def test_spellings_merge_under_the_commonest_in_any_order():
    typed = ["dos", "DoS", " DoS", "1.0", "1", "1", "None"]
    expected = ["DoS", "DoS", "DoS", "1", "1", "1", "None"]
    assert clean_labels(pl.Series(typed))[0].to_list() == expected
    assert clean_labels(pl.Series(typed[::-1]))[0].to_list() == expected[::-1]


def test_markers_are_no_label():
    labels, notes = clean_labels(pl.Series(["", " ", "_", "-", "?", "NaN", None]))
    assert (labels.count(), notes) == (0, [])


def test_test_labels_take_the_models_spelling():
    labels, notes = align_labels(pl.Series(["dos", "dos", "DoS", "worm", "_"]), ["DoS", "normal"])
    assert labels.to_list() == ["DoS", "DoS", "DoS", "worm", None]
    assert notes == ["The label 'dos' is the model's class 'DoS'."]


def test_classes_that_a_model_tells_apart_stay_apart():
    assert align_labels(pl.Series(["a", "A"]), ["A", "a"])[0].to_list() == ["a", "A"]


def test_invisible_characters_and_truth_values_make_no_new_class():
    typed = pl.Series(["dos\u200b", "TRUE", "False"])
    assert align_labels(typed, ["0", "1", "dos"])[0].to_list() == ["dos", "1", "0"]
