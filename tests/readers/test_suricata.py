import json

import pytest

from qtriage.errors import DataError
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


@pytest.mark.parametrize("zone", ["+0000", "-0530", "+01:00", "Z"])
@pytest.mark.parametrize("zeros", ["", "00000", "00000000"])
def test_a_duration_does_not_depend_on_how_its_times_are_spelt(read, zone, zeros):
    start, end = (f"2024-01-01T09:00:{second}{zeros}{zone}" for second in ("00.5", "02.1"))
    flow = FLOW | {"flow": {"pkts_toserver": 1, "start": start, "end": end}}
    assert read(json.dumps(flow)).cells["duration"].item() == 1.6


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


def test_icmps_type_and_code_are_categories(read):
    table = read(json.dumps(FLOW | {"proto": "ICMP", "icmp_type": 3, "icmp_code": 13}))
    assert table.cells.select("icmp_type", "icmp_code").row(0) == ("3", "13")
    assert table.kinds["icmp_type"] == table.kinds["icmp_code"] == "category"


@pytest.mark.parametrize(
    "prefix",
    [
        "Jan  1 09:00:00 gate suricata[7]: ",
        "2024-01-01T09:00:00.5+01:00 gate suricata: @cee: ",
        "<174>1 2024-01-01T09:00:00Z gate suricata 7 - - ",
        '<174>1 2024-01-01T09:00:00Z gate suricata 7 - [meta sequenceId="4"] ',
    ],
)
def test_events_that_went_through_syslog_are_read(read, prefix):
    logged = ["engine started, {4} threads\n", *LINES.splitlines(keepends=True)]
    assert read("".join(prefix + line for line in logged)).cells.equals(read(LINES).cells)


def test_a_log_without_flows_says_what_it_has_and_what_to_turn_on(read):
    text = json.dumps(FLOW | {"event_type": "netflow"})
    with pytest.raises(DataError, match=r"no flow events, only 'netflow'.*suricata\.yaml"):
        read(text)
    assert "no flow events" in read(text, keep_bad_rows=True).notes[0]


def test_the_public_log_has_all_its_flows(data):
    assert read_table(data / "suricata/slips-test6.eve.json.gz").cells["duration"].count() == 3512
