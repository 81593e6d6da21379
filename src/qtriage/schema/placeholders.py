"""What tools and people write where they have no value to give."""

import polars as pl

_NOTHING = r"none|null|nil|nan|n[/.]?a\.?|empty|blank|missing|undefined|unset|not set"
_MARKS = r"[-_.?*/\x{2013}\x{2014} ]*"
_NO_LABEL = "|".join(
    [
        _MARKS,
        # Bare, `None` and `Unknown` are common names of classes.
        rf"(<|\(|\[|\{{|__)\s*({_NOTHING}|unknown|no ?\w+)\s*(>|\)|\]|\}}|__)",
        r"null|nan|n[/.]a\.?|undefined|not set|tbd|\\n|#(ref!|value!|name\?)",
        r"[<(\[]?(no|not|un|missing|without|needs?.?manual).?label(l?ed|s)?[>)\]]?",
        r"singleton:.*",  # AVClass found no family, and gives the sample's hash instead.
    ]
)
_NO_VALUE = rf"(?i)^({_MARKS}|[<(\[]?({_NOTHING}|unknown|never|-1|0+)[>)\]]?)$"


def means_no_label(labels: pl.Series) -> pl.Series:
    """
    >>> means_no_label(pl.Series(["<none>", "No Label", "---", "None"])).to_list()
    [True, True, True, False]
    """
    return labels.str.contains(rf"(?i)^({_NO_LABEL})$")


def means_no_value(categories: pl.Series) -> pl.Series:
    """For the leak guard alone. To a model, each of these is a category like any other."""
    return categories.str.contains(_NO_VALUE)
