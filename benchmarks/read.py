"""A million rows to a typed table, against a bare Polars read of the same file; and reports."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import reports
from benchmarks.measuring import median_seconds, result
from qtriage.readers import read_table, zeek
from qtriage.schema.conform import conform
from qtriage.schema.inference import infer_schema

# A process's own peak: getrusage would also count the parent's, which it inherits.
_ALONE = """
import re, sys, time
from qtriage.readers import read_batches, read_table
began = time.perf_counter()
read_table(sys.argv[1]) if sys.argv[2] == "whole" else sum(1 for _ in read_batches(sys.argv[1]))
seconds = time.perf_counter() - began
print(seconds, re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def _connections(rows: int) -> pl.DataFrame:
    rng = np.random.default_rng(0)

    def count(scale: float) -> pl.Series:
        return pl.Series(rng.exponential(scale, rows).astype(int))

    def choice(names: str) -> pl.Series:
        return pl.Series(names.split()).gather(rng.integers(len(names.split()), size=rows))

    scans = pl.Series(rng.random(rows) < 0.3)
    frame = pl.DataFrame(
        {
            "ts": (1.7e9 + np.cumsum(rng.random(rows))).round(6),
            "uid": "C" + pl.Series(rng.integers(10**16, 10**17, rows)).cast(pl.String),
            "id.orig_h": "192.168.1." + (count(40) % 255).cast(pl.String),
            "id.orig_p": rng.integers(1024, 65536, rows),
            "id.resp_h": "203.0.113." + (count(90) % 255).cast(pl.String),
            "id.resp_p": choice("53 80 443 22 23 8080").cast(pl.Int64),
            "proto": choice("tcp udp icmp"),
            "service": choice("dns http ssl ssh"),
            "duration": pl.Series(rng.exponential(2, rows).round(6)).set(scans, None),
            "orig_bytes": count(900).set(scans, None),
            "resp_bytes": count(9000).set(scans, None),
            "conn_state": choice("SF S0 REJ RSTO OTH"),
            "local_orig": choice("T F"),
            "local_resp": choice("T F"),
            "missed_bytes": count(0.2),
            "history": choice("S ShADadFf Dd Sr ShADadR"),
            "orig_pkts": count(9),
            "orig_ip_bytes": count(1500),
            "resp_pkts": count(12),
            "resp_ip_bytes": count(9900),
        }
    )
    return frame.with_columns(tunnel_parents=pl.lit(None, pl.String))


def _write_csv(rows: int, path: Path) -> None:
    frame = _connections(rows).drop("tunnel_parents").rename({"id.orig_h": "source"})
    frame.with_columns(label=pl.col("conn_state").str.head(1)).write_csv(path)


def _write_zeek(rows: int, path: Path) -> None:
    with path.open("wb", buffering=0) as file:
        file.write("\t".join(["#separator \\x09\n#fields", *zeek.FIELDS]).encode() + b"\n")
        _connections(rows).write_csv(file, include_header=False, separator="\t", null_value="-")


def _write_eve(rows: int, path: Path) -> None:
    def time(seconds: pl.Expr) -> pl.Expr:
        return (seconds * 1e6).cast(pl.Datetime("us")).dt.strftime("%FT%T%.6f+0000")

    _connections(rows).select(
        timestamp=time(pl.col("ts")),
        flow_id=pl.col("uid").str.tail(15).cast(pl.Int64),
        event_type=pl.lit("flow"),
        src_ip="id.orig_h",
        src_port="id.orig_p",
        dest_ip="id.resp_h",
        dest_port="id.resp_p",
        proto="proto",
        app_proto="service",
        flow=pl.struct(
            pkts_toserver="orig_pkts",
            pkts_toclient="resp_pkts",
            bytes_toserver="orig_ip_bytes",
            bytes_toclient="resp_ip_bytes",
            start=time(pl.col("ts")),
            end=time(pl.col("ts") + pl.col("duration").fill_null(0)),
            age=pl.col("duration").fill_null(0).cast(pl.Int64),
            state="conn_state",
            reason=pl.lit("timeout"),
            alerted=pl.lit(False),
        ),
    ).write_ndjson(path)


def _bare_zeek(path: Path) -> pl.DataFrame:
    return pl.read_csv(path, separator="\t", comment_prefix="#", has_header=False, null_values="-")


CASES = {
    "CSV": (_write_csv, pl.read_csv),
    "Zeek TSV": (_write_zeek, _bare_zeek),
    "eve JSON": (_write_eve, pl.read_ndjson),
}


def _side_by_side(name: str, path: Path) -> list[dict]:
    table = read_table(path)
    others = [*table.carried, *table.excluded, *table.labels, *filter(None, [table.id])]
    schema = infer_schema(table.cells.head(10_000), None, kinds=table.kinds, drop=others).schema
    del table
    typed, cells, peer = median_seconds(
        lambda: conform(read_table(path).cells, schema),
        partial(read_table, path),
        partial(CASES[name][1], path),
        runs=5,
    )
    return [
        result("read", f"{name} to a typed table", typed, peer, "s", "0.5x or more"),
        result("read", f"{name} to text cells", cells, peer, "s"),
    ]


def _alone(path: Path, how: str) -> tuple[float, float]:
    """Seconds and peak MiB of a read in a process of its own.

    The second of two: a virtual machine's first touch of its memory can double the time.
    """
    command = [sys.executable, "-c", _ALONE, str(path), how]
    runs = [subprocess.run(command, capture_output=True, check=True) for _ in range(2)]
    seconds, kib = runs[-1].stdout.split()
    return float(seconds), int(kib) / 1024


def _growth(name: str, path: Path) -> list[dict]:
    """Ten times the rows, against the usual size."""
    body = path.read_bytes()
    rows = body if body.startswith(b"{") else body.split(b"\n", 1 + body.startswith(b"#"))[-1]
    large = path.with_suffix(".large")
    with large.open("wb") as file:
        file.writelines([body, *[rows] * 9])
    results = []
    for how, limit in (("whole", "about 10 or less"), ("in batches", "about 1")):
        (seconds, peak), (large_seconds, large_peak) = _alone(path, how), _alone(large, how)
        case = f"{name} read {how}, ten times the rows"
        results += [
            result("read", f"{case}: time", large_seconds / seconds, None, "times", "about 10"),
            result("read", f"{case}: memory", large_peak / peak, None, "times", limit),
        ]
    large.unlink()
    return results


def run(quick: bool) -> list[dict]:
    results = []
    with tempfile.TemporaryDirectory() as folder:
        for name, (write, _) in CASES.items():
            path = Path(folder) / name
            write(100_000 if quick else 1_000_000, path)
            results += _side_by_side(name, path)
            if sys.platform == "linux" and not quick:
                results += _growth(name, path)
        results += reports.side_by_side(
            Path(folder) / "reports", *((500, 1) if quick else (5000, 3))
        )
    return results
