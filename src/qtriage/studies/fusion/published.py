"""The fusion paper's seeds and scores, from its Tables 4 and 8."""

from typing import NamedTuple

SEEDS = (1062237619, 2112, 249651232, 308118868, 798844875)
MEASURES = {"macro_f1": "Macro F1", "weighted_f1": "Weighted F1"}


class Published(NamedTuple):
    name: str
    training_rows: int
    test_classes: list[int]
    """The sizes of the test file's classes, ascending. They also tell how attacks were grouped."""
    base: dict[str, list[float]]
    """For each measure, a score for each seed."""
    fused: dict[str, list[float]]


NSL_KDD = Published(
    "NSL-KDD",
    125_973,
    [200, 2421, 2754, 7458, 9711],
    base={
        "macro_f1": [0.6026, 0.5797, 0.5651, 0.5754, 0.5865],
        "weighted_f1": [0.7788, 0.7804, 0.7680, 0.7709, 0.7857],
    },
    fused={
        "macro_f1": [0.6426, 0.6105, 0.6347, 0.5976, 0.6273],
        "weighted_f1": [0.8050, 0.8027, 0.8209, 0.8004, 0.8303],
    },
)

UNSW_NB15 = Published(
    "UNSW-NB15",
    175_341,
    [44, 378, 583, 677, 3496, 4089, 6062, 11_132, 18_871, 37_000],
    base={
        "macro_f1": [0.4913, 0.5072, 0.5052, 0.4820, 0.4917],
        "weighted_f1": [0.7914, 0.7842, 0.7886, 0.7863, 0.7912],
    },
    fused={
        "macro_f1": [0.4631, 0.4696, 0.4426, 0.4479, 0.4388],
        "weighted_f1": [0.7986, 0.8058, 0.8042, 0.8038, 0.8017],
    },
)


def published_for(training_rows: int, test_classes: list[int]) -> Published | None:
    """The paper's figures, if these are the sizes of one of its official splits."""
    sizes = training_rows, sorted(test_classes)
    found = (
        each for each in (NSL_KDD, UNSW_NB15) if (each.training_rows, each.test_classes) == sizes
    )
    return next(found, None)
