"""One self-contained HTML page on how models did."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from importlib.resources import files

import jinja2
from matplotlib.figure import Figure

from qtriage import __version__
from qtriage.escaping import escaped
from qtriage.evaluation.evaluate import Evaluation, Sample
from qtriage.evaluation.plots import render
from qtriage.evaluation.report import findings


def report_page(evaluations: Mapping[str, Evaluation], sample: Sample, data: Sequence[str]) -> str:
    """It loads nothing, and runs no script but its own."""
    own = files(__package__)
    script = (own / "sort.js").read_text("utf-8")
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"text": escaped, "png": _data_address}
    return environment.from_string((own / "page.html").read_text("utf-8")).render(
        version=__version__,
        data=data,
        models=evaluations,
        classes=findings.by_class(list(evaluations.values())),
        plots=findings.plots(evaluations, sample),
        mistakes={name: findings.worst_mistakes(each) for name, each in evaluations.items()},
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _data_address(figure: Figure) -> str:
    return f"data:image/png;base64,{base64.b64encode(render(figure)).decode()}"
