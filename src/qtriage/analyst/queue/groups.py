"""Scored rows to groups: summed within each batch, and then across the batches."""

from collections.abc import Iterable, Sequence

import polars as pl

NAMES_SHOWN = 3
TIMES_KEPT = 200
"""Regularity is that of a group's first flows."""
_LEAST_GAPS = 3
_DECIMALS = 12
"""A sum's last bits depend on its order, and must decide no rank."""
_SUMMED = ("rows", "alerts", "bytes_sent", "bytes_received")
_IN_SUMS = ("key", "verdict", "score", "alert", "time", "name", "bytes_sent", "bytes_received")


def within_batch(rows: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """One line for each group and verdict, which is its row of highest score with the sums."""
    rows = rows.with_columns(key=rows.select(keys).hash_rows())
    totals = [pl.len().cast(pl.Int64).alias("rows"), pl.sum("score").alias("total")]
    totals.append(pl.sum("alert").cast(pl.Int64).alias("alerts"))
    summed = rows.select(pl.selectors.by_name(_IN_SUMS, require_all=False)).with_row_index("place")
    if "time" in rows.columns:
        summed = summed.sort("time", nulls_last=True, maintain_order=True)
        totals += [
            pl.sum("bytes_sent", "bytes_received"),
            pl.min("time").alias("first_seen"),
            pl.max("time").alias("last_seen"),
            pl.col("time").head(TIMES_KEPT).alias("times"),
            pl.col("name").drop_nulls().unique(maintain_order=True).head(NAMES_SHOWN).alias("names")
            if rows["name"].count()
            else pl.col("name").head(0).alias("names"),
        ]
    best = pl.col("place").get(pl.col("score").arg_max())
    sums = summed.group_by("key", "verdict").agg(best, *totals)
    shown = rows.drop("time", "name", *sums.columns, strict=False)[sums["place"]]
    return shown.hstack(sums.drop("place"))


def across_batches(lines: pl.DataFrame) -> pl.DataFrame:
    """A group shows the highest-scoring row of its commonest verdict.

    Its score is its rows' mean, with the odds cut to n / (n + 1) of themselves. A mean of few rows
    is high by chance more often, and a capture has many such groups.
    """
    is_alone = pl.col("key").is_unique()
    lines, alone = lines.remove(is_alone), lines.filter(is_alone)
    ordered = lines.sort(
        pl.sum("rows").over("key", "verdict"), "score", -pl.col("row"), descending=True
    )
    merged = _merged(ordered, ["total"])
    if "times" in lines.columns:
        lists = ordered.group_by("key", maintain_order=True).agg(
            pl.col("times").list.explode(keep_nulls=False, empty_as_null=False),
            pl.col("names").list.explode(keep_nulls=False, empty_as_null=False),
        )
        merged = merged.with_columns(
            lists["times"].list.sort(nulls_last=True).list.head(TIMES_KEPT),
            lists["names"].list.unique(maintain_order=True).list.head(NAMES_SHOWN),
        )
    total, rows = pl.col("total"), pl.col("rows")
    score = (total / (rows + 1 - total / rows)).round(_DECIMALS)
    return pl.concat([alone, merged]).with_columns(score=score).drop("total")


def by_host(conversations: pl.DataFrame) -> pl.DataFrame:
    """A conversation counts for both of its ends."""
    counted = conversations.with_columns(conversations=pl.lit(1, pl.Int64))
    destinations = counted.filter(pl.col("destination").ne_missing(pl.col("source"))).with_columns(
        host="destination", bytes_sent="bytes_received", bytes_received="bytes_sent"
    )
    ends = pl.concat([counted.with_columns(host="source"), destinations]).drop_nulls("host")
    return merged_hosts(ends.with_columns(key=pl.col("host").hash()))


def merged_hosts(lines: pl.DataFrame) -> pl.DataFrame:
    """A host shows its worst conversation, which all its harmless ones would bury in a mean."""
    return _merged(lines.sort("score", -pl.col("row"), descending=True), ["conversations"])


def _merged(ordered: pl.DataFrame, summed: list[str]) -> pl.DataFrame:
    """Each key's first line, with the sums and the span of time of them all."""
    totals = [pl.sum(name) for name in (*_SUMMED, *summed) if name in ordered.columns]
    if "first_seen" in ordered.columns:
        totals += [pl.min("first_seen"), pl.max("last_seen")]
    numbered = ordered.with_row_index("place")
    sums = numbered.group_by("key", maintain_order=True).agg(pl.first("place"), *totals)
    return ordered[sums["place"]].with_columns(sums.drop("place"))


def leaders(groups: Iterable[pl.DataFrame], top: int) -> tuple[pl.DataFrame, int]:
    """The most urgent in order, and how many there were. No more than twice `top` are held."""
    held: list[pl.DataFrame] = []
    count = 0
    for frame in groups:
        held.append(frame)
        count += frame.height
        if sum(map(len, held)) > 2 * top:
            held = [_most_urgent(pl.concat(held), top)]
    return (_most_urgent(pl.concat(held), top) if held else pl.DataFrame()), count


def _most_urgent(groups: pl.DataFrame, top: int) -> pl.DataFrame:
    keys = [-pl.col("score"), -pl.col("alerts"), -pl.col("rows"), pl.col("row")]
    keys += [pl.col("host")] if "host" in groups.columns else []
    return groups.rechunk()[groups.select(pl.arg_sort_by(keys).head(top)).to_series()]


def with_timing(groups: pl.DataFrame) -> pl.DataFrame:
    """`interval` is the median gap between starts, and `regularity` is 1 for a clockwork beacon.

    That is 1 less the gaps' median deviation as a share of the interval, which a few missed
    beacons do not move. Flows that come at random have about 0.3.
    """
    gap = pl.col("times").dt.epoch("us").diff() / 1e6
    is_same_group = pl.col("place") == pl.col("place").shift()
    gaps = (
        groups.select("times")
        .with_row_index("place")
        .filter(pl.col("times").list.len() > _LEAST_GAPS)
        .explode("times")
        .select("place", gap=pl.when(is_same_group).then(gap))
        .drop_nulls()
    )
    deviation = (pl.col("gap") - pl.median("gap").over("place")).abs()
    timing = (
        gaps.with_columns(deviation=deviation)
        .group_by("place")
        .agg(pl.len(), pl.median("deviation"), interval=pl.median("gap"))
        .filter(pl.col("len") >= _LEAST_GAPS, pl.col("interval") > 0)
        .select(
            "place",
            pl.col("interval").round(6),
            regularity=(1 - pl.col("deviation") / pl.col("interval")).clip(0).round(2),
        )
    )
    numbered = groups.drop("times").with_row_index("place")
    return numbered.join(timing, "place", how="left", maintain_order="left").drop("place")
