import hashlib
import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qtriage.errors import DataError
from qtriage.schema import identifiers, label_leaks
from qtriage.schema.frames import as_frame
from qtriage.schema.inference import infer_schema

ROWS = 600
CLASS = np.repeat([0, 1, 2], [400, 150, 50])
LABELS = pl.Series(np.array(["normal", "dos", "probe"])[CLASS])
NOISE = np.random.default_rng(0).normal(size=ROWS)
ROW = np.arange(ROWS)


def draw(seed=1):
    return np.random.default_rng(seed)


EITHER = np.array(["tcp", "udp"])[ROW % 2]
FOR_ATTACKS = np.where(CLASS > 0, np.array(["first run", "rerun", "night"])[ROW % 3], "---")
PORTS = draw().integers(1024, 65535, ROWS)


def schema_of(name, values, **options):
    return infer_schema(pl.DataFrame({"noise": NOISE, name: values}), LABELS, **options).schema


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("a", ["1"] * 99 + ["0.5"], "number"),
        ("a", ["1", "-", "?", "", "Infinity"], "number"),
        ("a", ["1"] * 99 + ["#VALUE!"], "number"),
        ("a", [*map(str, range(20)), *["#DIV/0!", "unknown", "-"] * 10], "number"),
        ("a", [*map(str, range(20)), "icmp", "arp", "gre", "esp"], "category"),
        ("a", ["True", "False"], "number"),
        ("a", ["6", "17", "icmp", "arp"], "category"),
        ("a", pl.Series(["1", "2"], dtype=pl.Categorical), "category"),
        ("Destination Port", [80, 443], "category"),
        ("id.resp_p", ["80", "443"], "category"),
        ("ct_src_dport_ltm", [1, 2], "number"),
        ("dst_port", [0.25, 0.5], "number"),
        ("a", ["DoS GoldenEye", "Web Attack Brute Force", "PortScan"], "category"),
        (
            "a",
            ["the user opened a link in an email", "a host was scanned from outside"],
            "category",
        ),
        ("a", ["Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36", "curl/8.1"], "category"),
        ("a", ["1,234,567", "12,000"], "number"),
        ("a", ["NtOpenFile,NtClose", "RegOpenKeyExA,NtClose,send"], "calls"),
        ("a", ["ldrloaddll ntopenkey ntclose ntclose ntopenfile", None], "calls"),
        ("a", ["112 274 158 215 274 158", "7 7 8 9 12"], "calls"),
        ("a", [["x"], []], "calls"),
        ("dp", ["22", "443", "3.1"], "category"),
        ("dp", [0.5, 1.25], "number"),
        ("hits._source.destination.port", [80, 443], "category"),
        ("destinationTransportPort", [80, 443], "category"),
        ("remote_port", [80, 443], "category"),
        ("ConnectPort", [0, 3], "number"),
        ("unique_dst_port", [3, 80], "number"),
        ("is_dst_port", [0, 1], "number"),
        ("network", ["3G", "4G", "5G"], "category"),
        ("odds", ["1:10", "2:30"], "category"),
    ],
)
def test_kinds_follow_from_values(name, values, kind):
    assert infer_schema(pl.DataFrame({name: values}), None, guard=False).schema.kinds == {
        name: kind
    }


LEAKS = [
    ("n", ROW, identifiers.COUNTER),
    ("n", ROW * 1000 + 5e9, identifiers.COUNTER),
    ("n", np.sort(draw().choice(5 * ROWS, ROWS, replace=False)), identifiers.COUNTER),
    ("n", ROW % 400, identifiers.COUNTER),
    ("n", ROW + 10_000 * CLASS, identifiers.COUNTER),
    ("Unnamed: 0", ROW, identifiers.INDEX),
    ("n", [hashlib.sha256(bytes(row)).hexdigest() for row in range(ROWS)], identifiers.UNIQUE),
    ("alert_id", draw().integers(0, 10**12, ROWS), identifiers.ID),
    ("n", [f"10.0.{code}.1" for code in CLASS], identifiers.ADDRESS),
    ("n", ["fe80::1", "2001:db8::2"] * 300, identifiers.ADDRESS),
    ("Src Port", draw().integers(1024, 65535, ROWS), identifiers.SOURCE_PORT),
    ("n", 1.6e9 + 1e5 * CLASS + NOISE, identifiers.TIMESTAMP),
    ("n", [f"2017-07-0{code + 1} 08:55" for code in CLASS], identifiers.TIMESTAMP),
    ("n", [None] * ROWS, identifiers.EMPTY),
    ("max_label", CLASS, label_leaks.RECODED),
    ("n", CLASS > 0, label_leaks.RECODED),
    ("n", np.array(["x", "y", "z"])[CLASS], label_leaks.RECODED),
    ("is_probe", CLASS == 2, label_leaks.OTHER_LABEL),
    ("attack", (CLASS > 0) ^ (ROW == 7), label_leaks.OTHER_LABEL),
    ("family", CLASS * 10 + ROW % 3, label_leaks.OTHER_LABEL),
    (
        "n",
        np.where(CLASS == 0, "Normal", (CLASS * 10 + ROW % 3).astype(str)),
        label_leaks.OTHER_LABEL,
    ),
    ("type_label", ROW % 2, label_leaks.OTHER_LABEL),
    ("snort_label", (CLASS > 0) ^ (ROW % 7 == 0), label_leaks.OTHER_LABEL),
    ("labels", [[["ok"], ["flood", "syn"], ["sweep"]][c] for c in CLASS], label_leaks.OTHER_LABEL),
    # Labels that give only some classes away.
    ("sub_category", np.where(CLASS == 2, "sweep", EITHER), label_leaks.GIVES_AWAY),
    ("attack_type", np.where(ROW > 590, "smurf", EITHER), label_leaks.GIVES_AWAY),
    ("malware_family_zeus", ROW > 590, label_leaks.ONE_HOT),
    ("traffic_category", np.where(CLASS == 2, "Probe", EITHER), label_leaks.GIVES_AWAY),
    ("attackID", np.where(CLASS > 0, ROW % 4 + 1, 0), label_leaks.GIVES_AWAY),
    ("attack_notes", FOR_ATTACKS, label_leaks.GIVES_AWAY),
    ("threat_tool", np.where(ROW % 4 == 0, FOR_ATTACKS, "---"), label_leaks.GIVES_AWAY),
    ("scenario", FOR_ATTACKS, label_leaks.ATTACKS_ALONE),
    ("severity", np.where(CLASS > 0, ROW % 3, np.nan), label_leaks.ATTACKS_ALONE),
    # A placeholder or a prefix does not change what a column is.
    ("n", np.where(ROW % 3, 1.7e12 + ROW * 977, 0), identifiers.TIMESTAMP),
    ("n", np.choose(ROW % 3, [1.7e9 + NOISE, -1, 2**32 - 1]), identifiers.TIMESTAMP),
    ("last_seen", np.where(ROW % 2, 1.7e9 + ROW % 5, 0), identifiers.TIMESTAMP),
    ("n", ["2024-03-05", "2024-03-06", "never"] * 200, identifiers.TIMESTAMP),
    ("n", ["Mar 5, 2024 @ 10:00:01.000", "05/Mar/2024:10:00:02"] * 300, identifiers.TIMESTAMP),
    ("n", ["2014:10:10", "2015:04:02"] * 300, identifiers.TIMESTAMP),
    (
        "pe_timestamp",
        [f"2015:04:1{r % 9}" if r % 3 else f"{1.4e9 + r}" for r in ROW],
        identifiers.TIMESTAMP,
    ),
    ("appeared", ["2018-03", "2018-11"] * 300, identifiers.TIMESTAMP),
    ("n", [f"10:{row % 60:02}:00" for row in ROW], identifiers.TIMESTAMP),
    ("StartTime", [f"{row % 60:02}:07.5" for row in ROW], identifiers.TIMESTAMP),
    ("n", ["192.0.2.1", "192.0.2.2", "unknown"] * 200, identifiers.ADDRESS),
    ("n", ["192.0.2.1", *["0"] * 59] * 10, identifiers.ADDRESS),
    ("n", ["02:00:00:00:00:01/02:00:00:00:00:02", "02:00:00:00:00:03"] * 300, identifiers.ADDRESS),
    ("answers", [["192.0.2.1", "192.0.2.2"], []] * 300, identifiers.ADDRESS),
    ("src_net", ["192.0.2.0", "198.51.100.0"] * 300, identifiers.ADDRESS),
    ("event.src_ip", 0xC0000200 + ROW % 9, identifiers.ADDRESS),
    ("remote_port", PORTS, identifiers.SOURCE_PORT),
    ("sp", PORTS, identifiers.SOURCE_PORT),
    ("flow_src_port", np.where(ROW % 2, PORTS, -1), identifiers.SOURCE_PORT),
    ("tcp.srcport", PORTS, identifiers.SOURCE_PORT),
    ("sourceTransportPort", PORTS, identifiers.SOURCE_PORT),
    ("stime", ROW / 599, identifiers.TIMESTAMP),
    ("n", np.where(ROW % 4, ROW, -1), identifiers.COUNTER),
    ("n", [f"case {row:x}z" if row % 2 else "---" for row in ROW], identifiers.UNIQUE),
]
HONEST = [
    ("n", CLASS * 100 + NOISE),
    ("n", CLASS * 100 + draw().integers(0, 5, ROWS)),
    ("n", draw().integers(0, 2**32, ROWS)),
    ("n", draw().integers(0, ROWS, ROWS)),
    ("n", draw().integers(0, 3 * ROWS, ROWS)),
    ("n", (CLASS > 0) ^ (ROW % 100 == 0)),
    ("n", CLASS == 2),
    ("proto", np.array(["tcp", "udp", "icmp"])[CLASS]),
    ("dst_port", np.array([443, 80, 22])[CLASS]),
    ("dst_port", ROW),
    ("crypto_encrypt_calls", CLASS * 7),
    ("longest_label", draw().integers(3, 60, ROWS)),
    ("num_labels", draw().integers(2, 6, ROWS)),
    ("num_malicious_urls", CLASS * 10 + ROW % 3),
    ("threat_score", CLASS * 30 + ROW % 20),
    ("event_id", draw().choice([4624, 4625, 4688], ROWS)),
    ("category", draw().integers(0, 9, ROWS)),
    ("n", np.where(ROW < 200, ROW % 3 + 1, ROW - 199)),
    ("conn_count", np.maximum(ROW - 300, 0)),
    ("stime", draw().integers(0, 4000, ROWS)),
    ("stime", draw().integers(0, 400, ROWS) / 100),
    ("timestamp", ROW % 2),
    ("timestamp", ["yes", "no"] * 300),
    ("n", [f"{row / 10} M" for row in ROW]),
    ("uptime", [f"0:{row // 60:02}:{row % 60:02}" for row in ROW]),
    ("PackageManager.getApplicationLabel", (CLASS > 0) & (ROW % 2 == 0)),
    ("volume_label", np.array(["DATA", "OS"])[ROW % 2]),
    ("getDeviceId", draw().integers(0, 3 * ROWS, ROWS)),
    ("os", ["6.1.1.0", "10.0.0.0"] * 300),
    ("FileVersion", ["1.2.3.4", "2019.1.15"] * 300),
    ("free_bytes", np.where(ROW % 9, draw().integers(10**9, 2 * 10**9, ROWS), 0)),
    ("n", np.where(ROW % 2, draw().integers(0, 2**31, ROWS), 0)),
    ("pkts_per_src_ip", draw().integers(0, 10**5, ROWS)),
    ("sp", NOISE),
    ("host", ["example.org", "example.net", "192.0.2.1"] * 200),
    ("app_category", np.where(CLASS == 2, "remote access", EITHER)),
    ("category", EITHER),
    ("ransomware_message", (CLASS == 1) & (ROW % 2 == 0)),
    ("dns_query", np.where(CLASS == 2, EITHER, "-")),
    ("icmp_type", np.where(CLASS > 0, ROW % 9, np.nan)),
    ("orig_size", np.where(CLASS == 2, np.nan, NOISE)),
    ("ja3", [hashlib.md5(bytes(row % 5)).hexdigest() for row in range(ROWS)]),
]


@pytest.mark.parametrize(("name", "values", "reason"), LEAKS)
def test_leaks_are_dropped_with_their_reason_unless_kept(name, values, reason):
    assert schema_of(name, values).dropped == {name: reason}
    assert name in schema_of(name, values, keep=[name.upper()]).kinds
    assert name in schema_of(name, values, guard=False).kinds


@pytest.mark.parametrize(("name", "values"), HONEST)
def test_honest_features_stay_however_strong(name, values):
    assert schema_of(name, values).dropped == {}


def dropped(columns, labels=LABELS):
    return infer_schema(pl.DataFrame({"noise": NOISE, **columns}), labels).schema.dropped


BINARY = pl.Series((CLASS > 0).astype(int))
FINER = np.where(CLASS == 0, 0, np.where(ROW < 598, ROW % 3 + 1, 4))


@pytest.mark.parametrize(
    ("prefix", "first", "reason"),
    [
        ("attack_cat_", 0, label_leaks.ONE_HOT),
        ("type_", 1, label_leaks.ONE_HOT),
        ("x0_", 0, label_leaks.PARTITION),
        ("", 1, label_leaks.PARTITION),
    ],
)
def test_a_one_hot_label_is_left_out_whole(prefix, first, reason):
    names = ["Plain", "Port Scan", "Fuzzers", "SQL_injection", "Worms"]
    flags = {prefix + names[code]: code == FINER for code in range(first, 5)}
    honest = {"is_ftp_login": ROW % 5 == 0}
    assert dropped(flags | honest, BINARY) == dict.fromkeys(flags, reason)


def test_honest_flags_that_mark_classes_stay():
    protocols = {f"proto_{name}": code == FINER for code, name in enumerate("abcde")}
    signatures = {f"sig_{step}": (CLASS > 0) & (ROW % step == 0) for step in (2, 3, 5)}
    assert dropped(protocols, BINARY) == dropped(signatures, BINARY) == {}
    beside_a_leak = {"is_bad": CLASS > 0, "is_backup": ROW < 30}
    assert list(dropped(beside_a_leak, BINARY)) == ["is_bad"]


def test_a_small_class_may_be_named_for_its_flag_but_not_several():
    labels = pl.Series(np.array(["normal", "land", "worm"])[(ROW > 540) * (ROW % 2 + 1)])
    assert dropped({"land": labels == "land"}, labels) == {}
    flags = {name: (labels == name).to_numpy() | (ROW == 0) for name in ("land", "worm")}
    assert dropped(flags, labels) == dict.fromkeys(flags, label_leaks.ONE_HOT)


def test_seconds_since_the_start_of_a_capture_are_a_time():
    elapsed = ROW * 1.37 + NOISE
    found = dropped({"start": 1.7e9 + elapsed, "offset": elapsed, "gap": ROW[::-1] * 1.37})
    assert found == dict.fromkeys(["start", "offset"], identifiers.TIMESTAMP)


@pytest.mark.parametrize("wrapper", ["result.", "hits._source."])
def test_a_wrapper_around_the_record_changes_nothing(wrapper):
    record = {"id": ROW % 7, "id.orig_p": PORTS, "port": ROW % 3 + 20, "type": CLASS * 2 + ROW % 2}
    record |= {"difficulty": ROW % 21, "icmp.type": ROW % 9, "size": NOISE}
    plain = infer_schema(pl.DataFrame(record), LABELS).schema
    wrapped = infer_schema(
        pl.DataFrame(record).select(pl.all().name.prefix(wrapper)), LABELS
    ).schema
    assert plain.kinds == {"port": "category", "icmp.type": "number", "size": "number"}
    assert wrapped.kinds == {wrapper + name: kind for name, kind in plain.kinds.items()}
    assert list(wrapped.dropped.values()) == list(plain.dropped.values())


def test_long_columns_of_flags_keep_their_values():
    cells = pl.DataFrame({"flag": ["1", None, "0", "0"] * 600, "count": ["0", "2", "0", "1"] * 600})
    assert infer_schema(cells, None).features.equals(cells.cast(pl.Float32))


def test_call_lists_that_are_all_empty_are_no_feature():
    empty = pl.Series([[]] * ROWS, dtype=pl.List(pl.String))
    assert schema_of("api", empty).dropped == {"api": identifiers.EMPTY}


def test_a_perfect_predictor_stays_when_it_is_the_only_feature():
    assert infer_schema(pl.DataFrame({"n": CLASS, "id": ROW}), LABELS).schema.kinds == {
        "n": "number"
    }


def test_having_no_feature_left_names_the_reasons():
    with pytest.raises(DataError, match="'id': an id"):
        infer_schema(pl.DataFrame({"id": ROW}), LABELS)


def test_fixed_kinds_and_requested_drops_win():
    schema = schema_of("n", ROW % 3, kinds={"n": "category"}, drop=["Noise"])
    assert (schema.kinds, list(schema.dropped)) == ({"n": "category"}, ["noise"])


@pytest.fixture(scope="module")
def everything():
    cases = [*LEAKS, *HONEST]
    return pl.DataFrame({"_" * index + case[0]: case[1] for index, case in enumerate(cases)})


@settings(max_examples=8)
@given(st.integers(0, 2**32))
def test_row_order_and_chunks_change_nothing(everything, seed):
    order = draw(seed).permutation(ROWS)
    shuffled = pl.concat([everything[order[:77]], everything[order[77:]]], rechunk=False)
    assert (
        infer_schema(shuffled, LABELS.gather(order)).schema
        == infer_schema(everything, LABELS).schema
    )


def test_text_cells_and_pandas_give_the_same_features(everything):
    messy = {
        "gaps": ["1.50", "", "NA", "-"] * 150,
        "void": ["NaN", "nan"] * 300,
        "truth": ["True", "False", ""] * 200,
        "words": ["None", " tcp", "007", "n/a"] * 150,
        "dport": ["80", "", "443"] * 200,
    }
    text = everything.drop(pl.selectors.list()).hstack(pl.DataFrame(messy)).write_csv()
    ours = infer_schema(pl.read_csv(io.StringIO(text), infer_schema=False), LABELS)
    theirs = infer_schema(as_frame(pd.read_csv(io.StringIO(text))), LABELS)
    assert ours.schema == theirs.schema
    assert ours.features.equals(theirs.features)
