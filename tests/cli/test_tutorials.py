"""The tutorials as they are printed, but for fewer training steps in their commands."""

import io
import re
import runpy
import shlex
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import polars as pl
import pytest

DOCS = Path(__file__).parents[2] / "docs"


def script(monkeypatch, *arguments):
    monkeypatch.setattr("sys.argv", ["tutorial_data.py", *arguments])
    runpy.run_path(str(DOCS / "tutorial_data.py"), run_name="__main__")


def blocks_of(name, language):
    page = (DOCS / "tutorials" / name).read_text("utf-8")
    return re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)


@pytest.fixture
def follow(qtriage, serving, monkeypatch):
    """Run a tutorial, and return what each of its commands printed."""

    def run(name):
        script(monkeypatch)
        printed = []
        with ExitStack() as servers:
            for line in "".join(blocks_of(name, "sh")).splitlines():
                match shlex.split(line):
                    case ["qtriage", "serve", model, "--port", _, "&"]:
                        ask = servers.enter_context(serving(model))
                    case ["curl", "--json", file, address]:
                        printed.append(ask(urlsplit(address).path, Path(file[1:]).read_bytes()))
                    case ["tail", "-n", "+1", "-f", log, "|", "qtriage", *arguments]:
                        lines = io.TextIOWrapper(io.BytesIO(Path(log).read_bytes()))
                        monkeypatch.setattr("sys.stdin", lines)
                        printed.append(qtriage(*arguments))
                    case ["qtriage", "train" | "validate" as command, *arguments]:
                        short = "steps=100" if "--shards" in arguments else "dqn.steps=100"
                        printed.append(qtriage(command, *arguments, "--set", short))
                    case ["python", "PATH/docs/tutorial_data.py", file]:
                        script(monkeypatch, file)
                    case ["qtriage", "drift", *arguments]:
                        printed.append(qtriage("drift", *arguments, status=6))
                    case ["qtriage", *arguments]:
                        printed.append(qtriage(*arguments))
                    case _:
                        pytest.fail(f"cannot run {line!r}")
        return printed

    return run


def test_intrusion_flows(follow):
    pytest.importorskip("onnxruntime")
    validated, _, queued, _, alerts, *rest = follow("flows.md")
    assert re.search(r"malicious +12\n", validated.out)
    assert "port 4444): matched no row" in validated.err
    assert re.search(r"^1 +malicious .* 203\.0\.113\.9\d:", queued.out, re.MULTILINE)
    assert "host-91.example" in queued.out
    assert set(pl.read_ndjson(alerts.out.encode())["event"].struct["kind"]) == {"alert"}
    _, _, trained, compared, streamed, served, _ = rest
    assert "of 16,000 held-out 'benign' rows" in trained.err
    assert "False alarms on this data" in compared.err
    assert pl.read_ndjson(streamed.out.encode())["explanation"].count() == 20
    assert served.json()["prediction"] == "flood"
    assert all(Path(name).stat().st_size for name in ("report.html", "budgeted.onnx"))


def test_malware_families(follow):
    *_, drifted, _, trained, _ = follow("families.md")
    assert "deviceiocontrol" in drifted.out
    assert "Trained on 610 rows" in trained.out
    assert "wiper" in trained.out
    verdicts = pl.read_csv("verdicts.csv")
    assert verdicts["prediction"].gather([0, -1]).to_list() == ["downloader", "review"]
    assert "URLDownloadToFileW" in verdicts["explanation"][0]


def test_ransomware_with_erasure(follow):
    *_, added, _, forgot, log, inspected, audited = follow("ransomware.md")
    record = audited.json()
    assert "Forgot 1 row" in forgot.out
    assert (record["passed"], record["rows"]) == (True, 4499)
    assert [(each["status"], each["reason"]) for each in record["listed"]] == [
        ("erased", "ticket 4711")
    ]
    assert record["model"] in inspected.out
    assert record["model"][:12] in log.out
    assert "Added 500 rows" in added.out


def test_notebook(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script(monkeypatch)
    names, shown = {}, []
    for cell in blocks_of("python.md", "python"):
        *statements, last = cell.splitlines()
        exec("\n".join(statements), names)
        shown.append(eval(last, names))
    data, validated, importances, evaluated, drift, verdicts, effects, queue = shown
    assert list(data.dropped) == ["src_ip"]
    assert validated.metrics.rows == 4000
    assert importances["share"].sum() == pytest.approx(1)
    recalls = [each.metrics.per_class["scan"].recall for each in (validated, evaluated)]
    assert recalls[0] > recalls[1]
    assert drift.filter("drifted", part="column")["name"].to_list() == ["duration"]
    assert set(verdicts["verdict"]) == {"benign", "flood"}
    assert set(effects["feature"]) == set(data.X.columns)
    assert queue.height == 5
