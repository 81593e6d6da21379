"""How much one column tells of another."""

import numpy as np
import polars as pl

_PURITY, _CHANCE = 0.95, 0.01


def predictive_power(given: pl.Series, guessed: pl.Series) -> float:
    """Goodman and Kruskal's lambda: the share of wrong guesses that knowing `given` avoids.

    >>> predictive_power(pl.Series([22, 22, 80, 80]), pl.Series(["ssh", "ssh", "web", "web"]))
    1.0
    """
    pairs = pl.DataFrame({"given": given, "guessed": guessed}).group_by("given", "guessed").len()
    return power_of_pairs(pairs)


def power_of_pairs(pairs: pl.DataFrame) -> float:
    """As `predictive_power`, from each distinct pair of `given` and `guessed` with its `len`."""
    blind = pairs.group_by("guessed").agg(pl.sum("len"))["len"].to_numpy().max(initial=0)
    informed = pairs.group_by("given").agg(pl.max("len"))["len"].sum()
    return float((informed - blind) / max(1, pairs["len"].sum() - blind))


def share_given_away(values: pl.Series, labels: pl.Series) -> float:
    """The largest share of a class's rows whose values occur in that class alone.

    A value counts only if it has so many rows that they would hardly agree by chance.
    """
    pairs = _contingency(values, labels)
    others = 1 - pl.col("of_class") / len(values)
    pure = 1 - pl.col("len") / pl.col("of_value") <= (1 - _PURITY) * others
    chance = (1 - others) ** pl.col("len") * pl.col("value").n_unique()
    telling = pairs.filter(pure & (chance < _CHANCE) & (pl.col("len") > 1))
    shares = telling.group_by("class").agg(share=pl.sum("len") / pl.first("of_class"))
    return float(shares["share"].to_numpy().max(initial=0))


def uncertainty_coefficient(values: pl.Series, labels: pl.Series) -> float:
    """Theil's U: the two columns' mutual information, as a share of the smaller entropy.

    Twice the information that unrelated columns show by chance is taken off.
    """
    pairs, rows = _contingency(values, labels), len(values)
    joint, of_value, of_class = (
        pairs.sort("len", "of_value", "of_class")["len", "of_value", "of_class"].to_numpy().T / rows
    )
    entropy = min(-joint @ np.log(of_value), -joint @ np.log(of_class))
    by_chance = (pairs["value"].n_unique() - 1) * (pairs["class"].n_unique() - 1) / (2 * rows)
    information = joint @ np.log(joint / (of_value * of_class)) - 2 * by_chance
    return float(information / entropy) if entropy > 0 else 0.0


def _contingency(values: pl.Series, labels: pl.Series) -> pl.DataFrame:
    pairs = pl.DataFrame({"value": values, "class": labels}).group_by("value", "class").len()
    return pairs.with_columns(
        of_value=pl.sum("len").over("value"), of_class=pl.sum("len").over("class")
    )
