import polars as pl
import pytest

from qtriage.schema.labels import align_labels, clean_labels


def test_spellings_merge_under_the_commonest_in_any_order():
    typed = ["dos", "DoS", " DoS", "1.0", "1", "1", "None"]
    expected = ["DoS", "DoS", "DoS", "1", "1", "1", "None"]
    assert clean_labels(pl.Series(typed))[0].to_list() == expected
    assert clean_labels(pl.Series(typed[::-1]))[0].to_list() == expected[::-1]


def test_markers_are_no_label():
    labels, notes = clean_labels(pl.Series(["", " ", None]))
    assert (labels.count(), notes) == (0, [])


@pytest.mark.parametrize(
    "marker",
    [
        *("_", "-", "?", "NaN", "---", "<none>", "(empty)", "[NULL]", "<unknown>", "n.a."),
        *("No Label", "no_label", "unlabeled", "NeedManualLabel", "SINGLETON:0a1b", "-1", "-1.0"),
    ],
)
def test_a_placeholder_is_no_label_and_the_note_names_it(marker):
    labels, (note,) = clean_labels(pl.Series(["0", marker, "1"]))
    assert labels.to_list() == ["0", None, "1"]
    assert repr(marker) in note
    assert "--label-map" in note


@pytest.mark.parametrize(
    "classes", [["-1", "1"], ["-2", "-1", "0", "1"], ["None", "Unknown", "<b>", "+", "Nolan"]]
)
def test_classes_that_look_like_placeholders_stay(classes):
    assert clean_labels(pl.Series(classes))[0].to_list() == classes


def test_the_models_classes_settle_what_is_a_placeholder():
    typed = pl.Series(["-1", "1", "<none>"])
    assert align_labels(typed, ["0", "1"])[0].to_list() == [None, "1", None]
    assert align_labels(typed, ["-1", "1", "<none>"])[0].to_list() == typed.to_list()


def test_composed_and_decomposed_letters_are_one_class():
    composed, decomposed = "ran\xe7on", "ranc\u0327on"
    assert set(clean_labels(pl.Series([composed, decomposed, composed]))[0]) == {composed}
    assert align_labels(pl.Series([decomposed]), [composed, "other"])[0].item() == composed


def test_test_labels_take_the_models_spelling():
    labels, notes = align_labels(pl.Series(["dos", "dos", "DoS", "worm", "_"]), ["DoS", "normal"])
    assert labels.to_list() == ["DoS", "DoS", "DoS", "worm", None]
    assert notes[-1] == "The label 'dos' is the model's class 'DoS'."


def test_classes_that_a_model_tells_apart_stay_apart():
    assert align_labels(pl.Series(["a", "A"]), ["A", "a"])[0].to_list() == ["a", "A"]


def test_invisible_characters_and_truth_values_make_no_new_class():
    typed = pl.Series(["dos\u200b", "TRUE", "False"])
    assert align_labels(typed, ["0", "1", "dos"])[0].to_list() == ["dos", "1", "0"]
