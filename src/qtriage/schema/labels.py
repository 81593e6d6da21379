"""Labels as people type them, to classes."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from qtriage.readers.names import some_names
from qtriage.schema.cells import MISSING, spell
from qtriage.schema.placeholders import means_no_label

_MISSING = [marker for marker in MISSING if marker != "None"]
"""`None` is a common name for the harmless class."""


def clean_labels(labels: pl.Series, classes: Sequence[str] = ()) -> tuple[pl.Series, list[str]]:
    """Labels as text with null for none, each class under its commonest spelling, and notes.

    `classes` are a model's. None of those is a placeholder.

    >>> labels, notes = clean_labels(pl.Series(["DoS", " dos", "DoS", ""]))
    >>> labels.to_list(), notes
    (['DoS', 'DoS', 'DoS', None], ["The labels ' dos' and 'DoS' are one class, 'DoS'."])
    """
    text = labels.alias("label").cast(pl.String)
    placeholders = _placeholders(text.unique().drop_nulls(), classes)
    if placeholders.is_empty():
        return merge_spellings(text)
    cleaned, notes = merge_spellings(text.replace(placeholders, None))
    named = sorted(set(placeholders.str.strip_chars()) - {""})
    if named:
        notes.append(
            f"Taken to mean no label: {some_names(named)}. To make a class of it, give "
            f"--label-map a file with a line such as {named[0] + ',other'!r}."
        )
    return cleaned, notes


def _placeholders(distinct: pl.Series, classes: Sequence[str]) -> pl.Series:
    """Beside two classes or more, -1 marks the unlabelled, as in EMBER and scikit-learn."""
    trimmed = distinct.str.strip_chars()
    blank = trimmed.is_in(_MISSING) | means_no_label(trimmed)
    keys = label_keys(distinct)
    known = label_keys(pl.Series(classes, dtype=pl.String)).to_list()
    others = {*keys.filter(~blank), *known} - {"-1"}
    if len(others) >= 2 and "-2" not in others:
        blank |= keys == "-1"
    return distinct.filter(blank & ~keys.is_in(known))


def merge_spellings(labels: pl.Series) -> tuple[pl.Series, list[str]]:
    """Each class under its commonest spelling, and notes."""
    text = labels.alias("label").cast(pl.String)
    found = text.drop_nulls().alias("typed").value_counts()
    spellings = (
        found.with_columns(
            trimmed=pl.col("typed").str.strip_chars(), key=label_keys(found["typed"])
        )
        .with_columns(pl.sum("count").over("trimmed"))
        .sort("count", "trimmed", descending=[True, False])
        .with_columns(name=pl.first("trimmed").over("key"))
    )
    merged = spellings.group_by("name").agg(pl.col("typed").sort()).sort("name")
    notes = [
        f"The labels {' and '.join(map(repr, typed))} are one class, {name!r}."
        for name, typed in merged.filter(pl.col("typed").list.len() > 1).iter_rows()
    ]
    cleaned = text.replace_strict(spellings["typed"], spellings["name"], default=None)
    return cleaned.cast(pl.String), notes


def align_labels(labels: pl.Series, classes: Sequence[str]) -> tuple[pl.Series, list[str]]:
    """As `clean_labels`, with the spelling of `classes` wherever a label is one of them."""
    text = labels.alias("label").cast(pl.String)
    typed = text.unique().drop_nulls().sort()
    by_key = dict(zip(label_keys(pl.Series(classes)), classes, strict=True))
    respelt = {
        label: by_key[key]
        for label, key in zip(typed, label_keys(typed), strict=True)
        if key in by_key and label not in classes
    }
    text = text.replace(respelt)
    trained = text.is_in(list(classes)).fill_null(False)
    others, notes = clean_labels(text.set(trained, None), classes)
    return text.zip_with(trained, others), notes + [
        f"The label {label!r} is the model's class {name!r}." for label, name in respelt.items()
    ]


def class_counts(labels: pl.Series, weights: np.ndarray | None = None) -> dict[str, int]:
    """Rows by class, rarest first. A row of a sample counts as its weight."""
    rows = pl.DataFrame({"class": labels, "count": 1.0 if weights is None else weights})
    counts = rows.drop_nulls().group_by("class").agg(pl.sum("count").round().cast(pl.Int64))
    return dict(counts.sort("count", "class").iter_rows())


def label_keys(text: pl.Series) -> pl.Series:
    """The same for labels that look the same, and for `True` and 1."""
    visible = spell(text.str.replace_all(r"\p{Cf}", "").str.normalize("NFC"))
    keys = visible.str.to_lowercase().str.replace_all(r"\s+", " ")
    return keys.replace({"true": "1", "false": "0"})
