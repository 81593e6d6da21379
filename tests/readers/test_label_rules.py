from datetime import UTC, datetime

import polars as pl
import pytest

from qtriage.errors import DataError
from qtriage.readers.flows import CONVERSATION, Flows, flow_columns
from qtriage.readers.times import to_moments

FLOWS = """id,ts,src_ip,dst_ip,dst_port,proto,size
a,2024-03-01T09:00:00Z,10.0.0.5,203.0.113.7,443,tcp,1
b,2024-03-01T23:59:59Z,203.0.113.7,10.0.0.5,22,6,2
c,2024-03-02T00:00:00Z,10.0.1.9,198.51.100.1,53,UDP,3
d,2024-03-02T10:00:00Z,2001:DB8:0:0::1,2001:db8:1::2,6667,tcp,4
e,-,::ffff:10.0.0.6,,,icmp,5
"""


@pytest.mark.parametrize(
    ("columns", "cells", "matched"),
    [
        ("source", "10.0.0.5", "a"),
        ("destination", "10.0.0.5", "b"),
        ("host", "203.0.113[.]7", "ab"),
        ("host", "10.0.0.0/24", "abe"),
        ("source", "0.0.0.0/0", "abce"),
        ("source", "::/0", "d"),
        ("Source", "2001:db8::1", "d"),
        ("destination", "2001:db8:1::/48", "d"),
        ("source,host", "10.0.0.0/8,203.0.113.0/24", "a"),
        ("port", "22", "b"),
        ("port", "443-6667", "ad"),
        ("protocol", "TCP", "abd"),
        ("protocol,port", "17,", "c"),
        ("end", "2024-03-01", "ab"),
        ("start", "2024-03-02", "cd"),
        ("start,end", "2024-03-01 11:00+02:00,2024-03-01 09:00:00 UTC", "a"),
        ("start,note", "1709337600,from the write-up", "cd"),
    ],
)
def test_a_rule_matches_the_flows_that_it_describes(read, columns, cells, matched):
    rules = f"label,{columns}\nbad,{cells}\nfine\n"
    found = read(FLOWS, label_rules=rules).cells
    assert "".join(found.filter(label="bad")["id"]) == matched
    assert found.filter(label="fine").height == 5 - len(matched)


def test_the_first_rule_wins_the_default_comes_last_and_each_is_accounted_for(read):
    rules = "# From the report\nlabel,host,port,start\nfine,,,\nssh,,22,\nc2,203.0.113.7,,\n"
    table = read(FLOWS, label_rules=rules + "late,203.0.113.7,,2024-01-01 00:00\n")
    assert table.cells[table.target].to_list() == ["c2", "ssh", "fine", "fine", "fine"]
    assert [note.partition("label_rules")[2] for note in table.notes] == [
        ": times without a zone are taken as UTC.",
        ", line 4 (port 22): labelled 1 row 'ssh'.",
        ", line 5 (host 203.0.113.7): labelled 1 row 'c2'.",
        ", line 3 (the default): labelled 3 rows 'fine'.",
        ", line 6 (host 203.0.113.7, start 2024-01-01 00:00): matched no row, or none that an "
        "earlier rule had left.",
    ]


def test_an_answer_outranks_a_rule_and_without_a_default_rows_stay_unlabelled(read):
    table = read(FLOWS, label_rules="label,host\nc2,10.0.0.5\n```\n", labels="id,label\nb,fine\n")
    assert table.cells["label"].to_list() == ["c2", "fine", None, None, None]
    assert "no rule matched 3 rows" in table.notes[-1]


def test_rules_outrank_the_data_s_own_labels_also_beside_a_few_answers(read):
    flows = FLOWS.replace("\n", ",own\n").replace("own", "label", 1)
    rules, answers = "label,host\nc2,10.0.0.5\nfine,\n", "id,stands_for,label\nb,1,scan\n"
    labels = read(flows, label_rules=rules, labels=answers).cells["label"]
    assert labels.to_list() == ["c2", "scan", "fine", "fine", "fine"]


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ("host,port\n10.0.0.5,22\n", "has no column 'label'"),
        ("label,src\nbad,10.0.0.5\n", "the column 'src' is no part of a rule"),
        ("label,host\n", "no rules"),
        ("label,host\nbad,10.0.0.5\n,10.0.0.6\n", "line 3: the rule has no label"),
        ("label,host\nbad,10.0.0.256\n", "line 2: '10.0.0.256' is not one IPv4"),
        ("label,host\nbad,evil.example\n", "'evil.example' is not one IPv4"),
        ("label,host\nbad,10.0.0.5/24\n", "the address 10.0.0.5 or the network 10.0.0.0/24"),
        ("label,port\nbad,70000\n", "'70000' is not a port"),
        ("label,port\nbad,80,443\n", "a cell has no column"),
        ("label,start\nbad,soon\n", "'soon' is not a time"),
        ("label,start\nbad,20240301\n", "'20240301' is not a time"),
        ("label,start\nbad,1/3/2024\n", "day first or month first"),
        ("label,start,end\nbad,2024-03-02,2024-03-01\n", "ends before it starts"),
        ("label,host\nbad,\nfine,\n", "lines 2 and 3 both have only a label"),
        ("label,host\nbad,10.9.9.9\n", "none of its rules matches any of the 5 flows"),
    ],
)
def test_bad_rules_are_refused_with_the_cause(read, rules, cause):
    with pytest.raises(DataError, match=cause):
        read(FLOWS, label_rules=rules)


def test_rules_that_the_data_cannot_answer_are_refused(read):
    with pytest.raises(DataError, match="no source and destination addresses"):
        read("a,b\n1,2\n", label_rules="label,port\nbad,22\n")
    with pytest.raises(DataError, match="need each flow's time"):
        read("src,dst\n10.0.0.1,10.0.0.2\n", label_rules="label,start\nbad,2024-03-01\n")


@pytest.mark.parametrize(
    "header",
    [
        "id.orig_h,id.resp_h,id.resp_p,proto,ts",
        "src_ip,dest_ip,dest_port,proto,flow.start",
        "Source IP,Destination IP,Destination Port,Protocol,Timestamp",
        "srcip,dstip,dsport,proto,stime",
        "sa,da,dp,pr,ts",
        "SrcAddr,DstAddr,Dport,Proto,StartTime",
        "IPV4_SRC_ADDR,IPV4_DST_ADDR,L4_DST_PORT,PROTOCOL,FLOW_START_MILLISECONDS",
        "_source.source.ip,_source.destination.ip,_source.destination.port,"
        "_source.network.transport,_source.@timestamp",
    ],
)
def test_each_tool_s_names_are_understood_beside_look_alikes(header):
    names = header.split(",")
    found = dict(flow_columns(("src_mac", "src_port", "src_ip_bytes", "ct_dst_ltm", *names)))
    assert [found[field] for field in (*CONVERSATION, "time")] == names


def test_a_table_with_one_address_holds_no_flows(read):
    assert Flows.of(read("src_ip,size\n10.0.0.1,2\n")) is None


@pytest.mark.parametrize(
    "cell",
    [
        *("1710406800", "1710406800000", 1710406800 * 10**9, "2024-03-14T10:00:00.000+0100"),
        *("14/03/2024 9:00", "3/14/2024 09:00:00 AM", datetime(2024, 3, 14, 9)),
    ],
)
def test_one_moment_in_many_spellings(cell):
    assert to_moments(pl.Series([cell]))[0] == datetime(2024, 3, 14, 9, tzinfo=UTC)
