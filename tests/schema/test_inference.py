import hashlib
import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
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
        ("a", ["1,234,567", "12,000"], "category"),
        ("a", ["NtOpenFile,NtClose", "RegOpenKeyExA,NtClose,send"], "calls"),
        ("a", ["ldrloaddll ntopenkey ntclose ntclose ntopenfile", None], "calls"),
        ("a", ["112 274 158 215 274 158", "7 7 8 9 12"], "calls"),
        ("a", [["x"], []], "calls"),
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
    text = everything.hstack(pl.DataFrame(messy)).write_csv()
    ours = infer_schema(pl.read_csv(io.StringIO(text), infer_schema=False), LABELS)
    theirs = infer_schema(as_frame(pd.read_csv(io.StringIO(text))), LABELS)
    assert ours.schema == theirs.schema
    assert ours.features.equals(theirs.features)
