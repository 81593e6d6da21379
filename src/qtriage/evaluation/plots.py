"""Figures, drawn without pyplot's global state. Every name in them is plain text."""

from collections.abc import Mapping, Sequence
from io import BytesIO
from typing import Any, Literal

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from numpy.typing import ArrayLike
from sklearn.metrics import auc, precision_recall_curve, roc_curve

from qtriage.evaluation.metrics import Confusion, Totals
from qtriage.evaluation.rankings import Ranking

Series = Mapping[str, Sequence[float | None]]
"""For each name in the legend, a value for each group. None leaves a gap."""

Curves = Mapping[str, Ranking]

_LONGEST_NAME = 32
_MOST_NUMBERED_CLASSES = 20
_MOST_NUMBERED_BARS = 24
_MOST_CURVES = 20
_PIXELS = 1000
_DASHES = "-", "--"
_DIAGONAL: dict[str, Any] = {"color": "0.6", "linestyle": ":", "linewidth": 1}
_UNIT = -0.03, 1.03
_RELIABILITY_BINS = 10


def confusion_matrix(confusion: Confusion, title: str = "") -> Figure:
    """Shaded by the share of each true class, so that a rare class shows like a common one."""
    counts = np.array(confusion.counts)
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    size = max(counts.shape)
    numbered = size <= _MOST_NUMBERED_CLASSES
    side = min(2.8 + size * (0.5 if numbered else 0.16), 24)
    figure = Figure((side + 1.2, side), layout="constrained")
    axes = _axes(figure, title, "Predicted", "True")
    # Enlarged first and coloured afterwards, a large matrix takes far less memory.
    enlarging: dict[str, Any] = {"interpolation": "none", "interpolation_stage": "data"}
    image = axes.imshow(shares.astype(np.float32), cmap="Blues", vmin=0, vmax=1, **enlarging)
    font = min(10, 45 * side / size)
    slant = {"rotation": 45, "rotation_mode": "xtick"} if numbered else {"rotation": 90}
    axes.set_xticks(range(counts.shape[1]), _names(confusion.verdicts), size=font, **slant)
    axes.set_yticks(range(counts.shape[0]), _names(confusion.labels), size=font)
    figure.colorbar(image, shrink=0.6, format="{x:.0%}", label="Share of the true class")
    for row, column in np.argwhere(counts) if numbered else ():
        colour = "white" if shares[row, column] > 0.55 else "black"
        count = f"{counts[row, column]:,}"
        axes.text(column, row, count, ha="center", va="center", color=colour, size=8)
    return figure


def roc_curves(curves: Curves, title: str = "") -> Figure:
    lines = {}
    for name, (members, scores, rows) in curves.items():
        false, true, _ = roc_curve(members, scores, sample_weight=rows)
        lines[name] = *_thinned(false, true), auc(false, true)
    figure = _curves(lines, title, "False positive rate", "True positive rate", "AUC")
    figure.axes[0].plot([0, 1], [0, 1], **_DIAGONAL)
    return figure


def pr_curves(curves: Curves, title: str = "") -> Figure:
    lines = {}
    for name, (members, scores, rows) in curves.items():
        precision, recall, _ = precision_recall_curve(
            members, scores, sample_weight=rows, drop_intermediate=True
        )
        area = -np.diff(recall) @ precision[:-1]
        lines[name] = *_thinned(recall.repeat(2)[1:], precision.repeat(2)[:-1]), area
    return _curves(lines, title, "Recall", "Precision", "Average precision")


def _thinned(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Without the points that fall on the same pixel as the one before."""
    pixels = np.round(np.array([x, y]) * _PIXELS)
    kept = np.diff(pixels, prepend=-1).any(axis=0)
    return x[kept], y[kept]


def _curves(
    curves: Mapping[str, tuple[ArrayLike, ArrayLike, float]],
    title: str,
    across: str,
    up: str,
    area_name: str,
) -> Figure:
    """The first twenty curves get a line style and a name; any others are grey."""
    figure = Figure((7.5, 5), layout="constrained")
    axes = _axes(figure, title, across, up)
    lines, names = [], []
    for number, (name, (x, y, area)) in enumerate(curves.items()):
        if number < _MOST_CURVES:
            lines += axes.plot(x, y, color=_colour(number), linestyle=_DASHES[number // 10])
            names.append(f"{_name(name)} ({area:.3f})")
        else:
            axes.plot(x, y, color="0.8", linewidth=0.6, zorder=1)
    axes.set(xlim=_UNIT, ylim=_UNIT)
    figure.legend(
        lines, names, loc="outside right upper", title=area_name, fontsize=9, frameon=False
    )
    return figure


def reliability(totals: Totals, title: str = "") -> Figure:
    """How often the likeliest class is right at each probability, above the rows in each bin."""
    rows, stated, right = totals.calibration_in(_RELIABILITY_BINS)
    figure, filled = Figure((6, 5), layout="constrained"), rows > 0
    upper, lower = figure.subplots(2, sharex=True, height_ratios=[3, 1])
    upper.plot([0, 1], [0, 1], **_DIAGONAL)
    upper.plot(stated[filled] / rows[filled], right[filled] / rows[filled], marker="o")
    upper.set(title=_name(title, None), ylabel="Share that is right", xlim=_UNIT, ylim=_UNIT)
    width = 1 / _RELIABILITY_BINS
    lower.bar((np.arange(len(rows)) + 0.5) * width, rows, 0.9 * width, log=True, color="0.7")
    lower.set(xlabel="Probability of the likeliest class", ylabel="Rows", ylim=(0.5, None))
    return figure


def learning_curves(
    steps: Sequence[float], lines: Mapping[str, Sequence[float]], title: str = ""
) -> Figure:
    """A line may stop before the last of the steps."""
    figure = Figure((6, 4), layout="constrained")
    axes = _axes(figure, title, "Training step", "Mean recall over the classes")
    for name, values in lines.items():
        if values:
            axes.plot(steps[: len(values)], values, marker="o", label=_name(name))
    axes.legend(frameon=False)
    return figure


def grouped_bars(
    groups: Sequence[str], panels: Mapping[str, Series], title: str = "", digits: int = 2
) -> Figure:
    """A panel for each measure, side by side, with a bar for each series in each group.

    The bars lie flat, so that long names and many groups stay readable.
    """
    names = list(dict.fromkeys(name for series in panels.values() for name in series))
    height = min(1.4 + len(groups) * (0.2 * len(names) + 0.14), 40)
    figure = Figure((3 + 3.5 * len(panels), height), layout="constrained")
    figure.suptitle(_name(title, None))
    thickness, handles = 0.8 / len(names), {}
    row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (measure, series) in zip(row, panels.items(), strict=True):
        for name, values in series.items():
            number = names.index(name)
            places = np.arange(len(groups)) + (number + 0.5) * thickness - 0.4
            widths = np.array(values, float)
            handles[name] = axes.barh(places, widths, thickness, color=_colour(number))
            if len(groups) <= _MOST_NUMBERED_BARS:
                axes.bar_label(handles[name], fmt=f"{{:,.{digits}f}}", padding=2, size=8)
        axes.set_xlabel(_name(measure, None))
        axes.margins(x=0.15)
        axes.spines[["top", "right"]].set_visible(False)
    row[0].set_yticks(range(len(groups)), _names(groups))
    row[0].set_ylim(len(groups) - 0.5, -0.5)
    if len(names) > 1:
        bars, columns = [handles[name] for name in names], min(len(names), 2 * len(panels))
        figure.legend(bars, _names(names), loc="outside lower center", ncols=columns, frameon=False)
    return figure


def render(figure: Figure, format: Literal["png", "svg"] = "png") -> bytes:
    image = BytesIO()
    figure.savefig(image, format=format, dpi=110)
    return image.getvalue()


def _axes(figure: Figure, title: str, across: str, up: str) -> Axes:
    return figure.add_subplot(title=_name(title, None), xlabel=across, ylabel=up)


def _colour(number: int) -> tuple[float, float, float, float]:
    return colormaps["tab10"](number % 10)


def _names(names: Sequence[str]) -> list[str]:
    return [_name(name) for name in names]


def _name(text: str, longest: int | None = _LONGEST_NAME) -> str:
    r"""Text that matplotlib draws as it is: no formula, and no letter that its font lacks.

    >>> print(_name("$IPC$\n"), _name("Trojan.Win32.Agent", 9))
    \$IPC\$\n Troj…gent
    """
    font = get_font(findfont(FontProperties()))
    text = "".join(
        letter if letter.isprintable() and font.get_char_index(ord(letter)) else ascii(letter)[1:-1]
        for letter in text
    )
    if longest and len(text) > longest:
        text = f"{text[: longest // 2]}…{text[-((longest - 1) // 2) :]}"
    return text.replace("$", r"\$")
