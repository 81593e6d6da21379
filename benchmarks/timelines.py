"""Public data in the order of time, from ``$QTRIAGE_DATA``."""

import os
from functools import cache
from pathlib import Path

import polars as pl

from benchmarks.make_tasks import apigraph

LEAST_FAMILY = 40


def data_folder() -> Path:
    if "QTRIAGE_DATA" not in os.environ:
        raise SystemExit("Set QTRIAGE_DATA to the folder that holds apigraph/ and mlran/.")
    return Path(os.environ["QTRIAGE_DATA"])


@cache
def apigraph_months(years: tuple[int, ...]) -> list[pl.DataFrame]:
    """All of 2012, and then each month of those years. The class is in `label`."""
    months = [f"{year}-{month:02}" for year in years for month in range(1, 13)]
    return [apigraph(data_folder(), month) for month in ["2012", *months]]


@cache
def mlran_families() -> pl.DataFrame:
    """The ransomware of the larger families, by the date of its first submission."""
    folder = data_folder() / "mlran"
    rows = pl.concat(
        pl.read_csv(folder / f"MLRan_X_{part}_RFE.csv.gz") for part in ("train", "test")
    )
    facts = pl.read_csv(folder / "mlran_dataset_metadata.csv.gz", infer_schema_length=None)
    facts = facts.select("sample_id", date="first_submission_date", label="ransomware_family")
    rows = rows.join(facts, on="sample_id").sort("date", "sample_id")
    rows = rows.filter(pl.col("label") != "goodware", pl.len().over("label") >= LEAST_FAMILY)
    return rows.select(pl.col(r"^\d+$").name.prefix("feature"), "label")
