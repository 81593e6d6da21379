"""One self-contained HTML page on how models did."""

import base64
from collections.abc import Mapping, Sequence
from importlib.resources import files

from matplotlib.figure import Figure

from qtriage.evaluation.evaluate import Evaluation, Sample
from qtriage.evaluation.pages import render_page
from qtriage.evaluation.plots import render
from qtriage.evaluation.report import findings


def report_page(evaluations: Mapping[str, Evaluation], sample: Sample, data: Sequence[str]) -> str:
    """It loads nothing, and runs no script but its own."""
    return render_page(
        files(__package__),
        png=_data_address,
        data=data,
        models=evaluations,
        classes=findings.by_class(list(evaluations.values())),
        plots=findings.plots(evaluations, sample),
        mistakes={name: each.mistakes for name, each in evaluations.items()},
    )


def _data_address(figure: Figure) -> str:
    return f"data:image/png;base64,{base64.b64encode(render(figure)).decode()}"
