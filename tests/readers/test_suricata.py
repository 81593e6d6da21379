import json

import pytest

from qtriage.readers import read_table

FLOW = {
    "timestamp": "2024-01-01T09:00:00.000000+0100",
    "flow_id": 9007199254740993,
    "event_type": "flow",
    "src_ip": "10.0.0.1",
    "dest_port": 53,
    "proto": "UDP",
    "flow": {
        "pkts_toserver": 2,
        "start": "2024-03-31T01:59:59.500000+0100",
        "end": "2024-03-31T03:00:01.000000+0200",
        "alerted": True,
    },
}
EVENTS = [FLOW | {"event_type": "alert"}, FLOW, {"event_type": "stats", "stats": {"flow": {}}}]
LINES = "".join(json.dumps(event) + "\n" for event in EVENTS)


@pytest.mark.parametrize("content", [LINES, EVENTS])
def test_only_flow_events_are_rows_and_their_own_times_count(read, content):
    table = read(content)
    assert table.cells.select("flow_id", "duration", "tcp.state").rows() == [
        ("9007199254740993", 1.5, None)
    ]
    assert (table.sensor, table.id, table.target) == ("suricata", "flow_id", None)
    assert "2 events are not flows" in table.notes[0]


def test_the_alert_flag_is_a_feature_only_on_request(read):
    assert list(read(LINES).excluded) == ["flow.alerted"]
    assert read(LINES, verdicts=True).excluded == {}


@pytest.mark.parametrize(("key", "target"), [("label", None), ("truth", "truth")])
def test_a_label_added_to_the_events_is_read(read, key, target):
    assert read(json.dumps(FLOW | {key: "scan"}), target=target).cells[key].to_list() == ["scan"]


def test_a_log_that_ends_mid_line_is_read_up_to_there(read):
    table = read(LINES + json.dumps(FLOW)[:70])
    assert table.cells.height == 1
    assert "line 4" in table.notes[0]


def test_the_public_log_has_all_its_flows(data):
    assert read_table(data / "suricata/slips-test6.eve.json.gz").cells["duration"].count() == 3512
