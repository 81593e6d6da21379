"""What the SINNER paper did with each of its data sets, and the figures that it printed."""

from typing import NamedTuple

from qtriage.errors import SettingsError


class Figures(NamedTuple):
    """One row of Tables 4 to 7. The times are seconds on a machine with two GPUs."""

    training: float
    inference: float
    f1: float
    auc: float


class PaperSet(NamedTuple):
    name: str
    table: int
    classes: int
    figures: dict[str, Figures]
    transformer: dict[str, object]
    """The settings of the Random Transformer Forest."""
    kept: tuple[str, ...] = ()
    """The only classes that were kept, if there is such a list."""
    least_rows: int = 0
    """Families of fewer rows were dropped."""


WEIGHTINGS = {"balanced": "Alzammam weights", "inverse": "Akarsh weights"}
NETWORKS = "LSTM", "BiLSTM", "BiGRU", "TabNet"
_ROWS = (
    *(f"{network}, {weights}" for weights in WEIGHTINGS.values() for network in NETWORKS),
    "RTF",
    "SINNER, Eq. 11",
)

_BERT = {"model": "google-bert/bert-base-cased", "epochs": 20, "batch_size": 8}
_CANINE = {"model": "google/canine-s", "epochs": 10, "batch_size": 16}
_FAMILIES = "trojan", "virus", "backdoor", "worms", "adware", "agent"


def _figures(*rows: tuple[float, float, float, float]) -> dict[str, Figures]:
    return dict(zip(_ROWS, map(Figures._make, rows), strict=True))


_SETS = (
    PaperSet(
        "VirusShare",
        table=4,
        classes=8,
        kept=(*_FAMILIES, "downloader", "ransomware"),
        transformer=_CANINE | {"members": 5},
        figures=_figures(
            (355.892, 2.319, 0.009, 0.500),
            (11166.234, 29.632, 0.519, 0.857),
            (8840.091, 26.029, 0.015, 0.500),
            (1283.507, 5.157, 0.141, 0.575),
            (296.317, 2.338, 0.098, 0.500),
            (11122.994, 29.627, 0.676, 0.795),
            (8745.446, 26.149, 0.015, 0.500),
            (1208.977, 6.005, 0.099, 0.498),
            (682.800, 2.755, 0.727, 0.951),
            (5087.307, 0.044, 0.744, 0.832),
        ),
    ),
    PaperSet(
        "VirusSample",
        table=5,
        classes=6,
        kept=_FAMILIES,
        transformer=_CANINE | {"members": 10},
        figures=_figures(
            (188.601, 1.202, 0.014, 0.500),
            (1417.669, 3.997, 0.661, 0.917),
            (1132.346, 3.564, 0.659, 0.918),
            (899.666, 4.437, 0.230, 0.604),
            (143.860, 1.215, 0.129, 0.500),
            (1383.538, 3.980, 0.753, 0.849),
            (1112.441, 3.529, 0.741, 0.852),
            (944.372, 4.175, 0.129, 0.499),
            (481.300, 4.952, 0.806, 0.977),
            (3605.696, 0.021, 0.791, 0.864),
        ),
    ),
    PaperSet(
        "Catak",
        table=6,
        classes=8,
        transformer=_BERT | {"members": 6},
        figures=_figures(
            (92.839, 0.798, 0.186, 0.556),
            (362.934, 1.764, 0.541, 0.737),
            (345.497, 1.703, 0.537, 0.736),
            (662.308, 2.877, 0.101, 0.498),
            (91.102, 0.798, 0.178, 0.547),
            (352.377, 1.785, 0.515, 0.721),
            (336.035, 1.711, 0.537, 0.736),
            (658.649, 2.856, 0.091, 0.497),
            (1626.000, 4.952, 0.615, 0.882),
            (1262.938, 0.014, 0.427, 0.668),
        ),
    ),
    PaperSet(
        "Oliveira",
        table=7,
        classes=9,
        least_rows=100,
        transformer=_BERT | {"members": 2},
        figures=_figures(
            (380.438, 2.764, 0.341, 0.780),
            (1217.654, 4.006, 0.400, 0.782),
            (1051.595, 4.411, 0.410, 0.790),
            (3572.845, 15.849, 0.047, 0.532),
            (373.986, 2.656, 0.561, 0.735),
            (1166.489, 3.826, 0.568, 0.734),
            (1023.659, 3.601, 0.569, 0.731),
            (3428.129, 17.121, 0.137, 0.516),
            (8711.400, 4.531, 0.565, 0.885),
            (976.798, 0.015, 0.563, 0.725),
        ),
    ),
)
PAPER_SETS = {paper.name.lower(): paper for paper in _SETS}


def paper_set(asked: str | None, *hints: str) -> PaperSet | None:
    """The set that the user names, or else the one that a format's or a file's name holds.

    >>> paper_set(None, "csv", "VirusShare.csv").table, paper_set("none", "catak")
    (4, None)
    """
    if asked is None:
        found = (PAPER_SETS[name] for hint in hints for name in PAPER_SETS if name in hint.lower())
        return next(found, None)
    if asked.lower() not in (*PAPER_SETS, "none"):
        raise SettingsError(f"--like is one of {', '.join(PAPER_SETS)} or none, not {asked!r}.")
    return PAPER_SETS.get(asked.lower())


def preset_of(paper: PaperSet | None) -> str:
    return f"sinner-{paper.name.lower()}" if paper else "sinner"
