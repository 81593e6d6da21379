import json
from hashlib import sha256

import polars as pl
import pytest

from qtriage import __version__
from qtriage.data.synthetic import synthetic_capture


@pytest.fixture(scope="module")
def capture():
    return synthetic_capture().gather_every(100)


@pytest.fixture
def documents(qtriage, saved, model, capture):
    """Of a flood, a benign flow between ends that are no IP addresses, and a bad line."""

    def run(schema):
        flood = (
            capture.filter(label="flood")
            .sort("recent_flows")[-1]
            .with_columns(
                id=pl.lit("f1"), ts=1709283600.25, src_port=50123, name=pl.lit("shop.example")
            )
        )
        benign = capture.filter(label="benign", service="dns")[0].with_columns(
            id=pl.lit("f2"), src_ip=pl.lit("b8:27:eb:15:88:9c"), src_port=-1, name=None
        )
        path = saved(pl.concat([flood, benign], how="vertical_relaxed"))
        path.write_text(path.read_text() + "1,2\n")
        lines = qtriage("predict", model, path, "--schema", schema, "--explain", "--carry", "state")
        return flood.row(0, named=True), list(map(json.loads, lines.out.splitlines()))

    return run


def digest(model):
    return sha256((model / "model.safetensors").read_bytes()).hexdigest()


def test_ecs_has_typed_fields_an_iso_time_and_the_model_s_hash(documents, model):
    flow, (alert, event, error) = documents("ecs")
    assert alert["@timestamp"] == "2024-03-01T09:00:00.250000Z"
    assert alert["event"]["category"] == ["network", "intrusion_detection"]
    assert alert["event"]["risk_score"] == pytest.approx(100 * alert["qtriage"]["score"], abs=1e-4)
    assert "recent_flows=" in alert["event"]["reason"]
    assert alert["rule"] == {"name": "flood", "ruleset": "qtriage", "version": digest(model)}
    assert alert["observer"] == {"product": "qtriage", "version": __version__}
    address = {"address": "192.0.2.11", "ip": "192.0.2.11"}
    assert alert["source"] == address | {"port": 50123, "bytes": flow["bytes_sent"]}
    assert (alert["destination"]["port"], alert["destination"]["domain"]) == (443, "shop.example")
    assert alert["network"] == {"transport": "tcp", "protocol": "ssl"}
    assert alert["qtriage"]["carried"] == {"state": flow["state"]}
    assert set(event["source"]) == {"address", "bytes"}
    assert "line 4" in error["error"]["message"]
    kinds = [each["event"]["kind"] for each in (alert, event, error)]
    assert kinds == ["alert", "event", "pipeline_error"]


def test_ocsf_findings_pass_the_published_schema(documents, model):
    _, found = documents("ocsf")
    severities = [(each["is_alert"], each["severity_id"]) for each in found]
    assert severities == [(True, 3), (False, 1), (False, 0)]
    assert (found[0]["type_uid"], found[0]["time"]) == (200401, 1709283600250)
    assert found[0]["finding_info"]["analytic"]["uid"] == digest(model)
    assert found[0]["evidences"][0]["src_endpoint"] == {"ip": "192.0.2.11", "port": 50123}
    assert documents("ocsf")[1][0] == found[0]

    ocsf = pytest.importorskip("ocsf_json_schema")
    from jsonschema import Draft202012Validator

    published = ocsf.OcsfJsonSchemaEmbedded(ocsf.get_ocsf_schema(found[0]["metadata"]["version"]))
    validator = Draft202012Validator(published.get_class_schema("detection_finding", ["datetime"]))
    for finding in found:
        validator.validate(finding)
    assert not validator.is_valid(found[0] | {"severity_id": "3"})


def test_a_sample_is_a_file_under_its_hash(qtriage, saved, model, flows):
    path = saved(flows[-1].drop("id").with_columns(sha256=pl.lit("AB" * 32)))
    alert = qtriage("predict", model, path, "--schema", "ecs").json()
    assert (alert["file"], alert["event"]["category"]) == (
        {"hash": {"sha256": "ab" * 32}},
        ["malware"],
    )
    assert "ecs or ocsf" in qtriage("predict", model, path, "--schema", "cef", status=2).err


def test_flows_carry_their_port_and_alerts_alone_keep_their_row(qtriage, saved, model, capture):
    path = saved(capture)
    every = qtriage("predict", model, path, "--carry", "Packets", "--explain").csv()
    carried = every.columns[: every.get_column_index("prediction")]
    assert carried == ["src_ip", "dst_ip", "dst_port", "proto", "service", "packets"]
    alerts = qtriage("predict", model, path, "--carry", "packets", "--explain", "--only-alerts")
    expected = every.with_row_index("row", 1).filter(pl.col("prediction") != "benign")
    assert alerts.csv().equals(expected.cast(pl.String))
    assert (
        "nearest name is 'packets'"
        in qtriage("predict", model, path, "--carry", "pkts", status=3).err
    )

    quiet = saved(capture.filter(every["prediction"] == "benign"))
    none = qtriage("predict", model, quiet, "--only-alerts")
    assert (none.csv().height, "No alerts among" in none.err) == (0, True)


def test_alerts_need_a_benign_class_and_review_keeps_its_best_guess(qtriage, saved, flows):
    path = saved(flows.with_columns(pl.col("label").replace("benign", "office")))
    qtriage("train", path, "-o", "model", "--set", "steps=200", "--abstain")
    assert "--benign" in qtriage("predict", "model", path, "--only-alerts", status=2).err
    found = qtriage("predict", "model", path, "--only-alerts", "--benign", "office", "--explain")
    reviewed, others = (
        found.csv().filter((pl.col("prediction") == "review") == is_review)
        for is_review in (True, False)
    )
    assert "office" in reviewed["best_guess"]
    assert reviewed["explanation"].null_count() == 0
    assert others["prediction"].equals(others["best_guess"])
    assert "office" not in others["prediction"]


def test_a_field_that_suricata_s_reader_passes_over_can_be_carried(qtriage, tmp_path):
    def event(number):
        counts = dict.fromkeys(["pkts_toserver", "bytes_toserver"], 1 + number % 2 * 500)
        ends = {
            "src_ip": f"10.0.0.{number}",
            "dest_ip": "10.0.1.1",
            "dest_port": 22,
            "proto": "TCP",
        }
        return {"event_type": "flow", "flow_id": number, "in_iface": "eth0", "flow": counts, **ends}

    (tmp_path / "eve.json").write_text("".join(json.dumps(event(n)) + "\n" for n in range(40)))
    (tmp_path / "rules.csv").write_text("label,host\nscan,10.0.0.16/28\nbenign,\n")
    qtriage("train", "eve.json", "--label-rules", "rules.csv", "-o", "model", "--set", "steps=20")
    found = qtriage("predict", "model", "eve.json", "--carry", "in_iface").csv()
    assert found["in_iface", "dest_port", "proto"].unique().rows() == [("eth0", "22", "TCP")]
