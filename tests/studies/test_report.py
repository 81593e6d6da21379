import json

from markdown_it import MarkdownIt

from qtriage.evaluation.plots import grouped_bars
from qtriage.studies.report import QUICK, Report


def test_users_text_stays_text_in_the_page(tmp_path):
    report = Report("Study")
    report.table("Scores", ["Class", "F1"], [("<b>|[a](b) *c* _d_", 0.5), (1200, None)])
    page = MarkdownIt().enable("table").render(report.write(tmp_path).read_text())
    assert "<td>&lt;b&gt;|[a](b) *c* _d_</td>\n<td>0.500</td>" in page
    assert "<td>1,200</td>\n<td>-</td>" in page


def test_a_quick_run_is_labelled_in_every_output(tmp_path):
    report, figure = Report("Study", quick=True), grouped_bars(["a"], {"F1": {"x": [1.0]}})
    report.table("Scores", ["F1"], [[0.5]])
    report.figure("bars", "Bars", figure)
    page = report.write(tmp_path).read_text()
    assert QUICK in page
    assert "Scores (quick run)" in page
    assert "QUICK RUN" in [text.get_text() for text in figure.texts]
    assert json.loads((tmp_path / "results.json").read_text()) == {"quick": True}
    assert (tmp_path / "bars.png").exists()
