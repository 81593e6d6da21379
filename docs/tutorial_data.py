"""Write the synthetic files of the tutorials into the current folder.

They have the layouts of real ones. Scores on them say nothing of real traffic or malware.
Given the output of `qtriage suggest`, it fills in the labels instead, as an analyst would.
"""

import sys
from hashlib import sha256
from pathlib import Path

import numpy as np
import polars as pl

from qtriage.data.synthetic import synthetic_capture, synthetic_flows

ORDINARY = "NtOpenFile NtReadFile NtClose LdrLoadDll RegOpenKeyExW GetSystemInfo".split()
FAMILIES = {
    "downloader": (300, "InternetOpenA URLDownloadToFileW ShellExecuteExW"),
    "spyware": (200, "SetWindowsHookExA GetAsyncKeyState InternetOpenA"),
    "injector": (80, "VirtualAllocEx WriteProcessMemory CreateRemoteThread"),
    "worm": (20, "NetShareEnum CopyFileW ShellExecuteExW"),
}
NEW_FAMILY = {"wiper": (90, "DeviceIoControl NtWriteFile DeleteFileW SetFilePointerEx")}
BEHAVIOURS = {  # The usual count in goodware, and in ransomware.
    "files_read": (60, 300),
    "files_written": (12, 150),
    "files_deleted": (2, 40),
    "registry_writes": (9, 6),
    "processes": (2, 4),
    "crypto_calls": (3, 60),
}
generator = np.random.default_rng(0)


def hashes(prefix, count):
    return [sha256(f"{prefix}{number}".encode()).hexdigest() for number in range(count)]


def flows():
    march, april = (synthetic_flows(seed).drop("row") for seed in (0, 1))
    march.write_csv("march.csv")
    april.with_columns(pl.col("duration") * 4).write_csv("april.csv")
    april.sample(20, seed=0).drop("label").write_csv("live.csv")
    april.filter(label="flood")[0].drop("label").write_ndjson("flow.json")
    Path("costs.csv").write_text("true,predicted,cost\nexfiltration,benign,20\n")


def zeek_log(folder, name, records):
    header = f"#separator \\x09\n#path\t{name}\n#fields\t"
    folder.mkdir(parents=True, exist_ok=True)
    text = records.write_csv(separator="\t", null_value="-", float_precision=6)
    (folder / f"{name}.log").write_text(header + text)


def zeek_day(folder, day):
    flows = synthetic_capture(day).gather_every(4).with_row_index("number")
    records = flows.select(
        "ts",
        pl.format("C{}x{}", day, "number").alias("uid"),
        pl.col("src_ip").alias("id.orig_h"),
        (49152 + pl.col("number")).alias("id.orig_p"),
        pl.col("dst_ip").alias("id.resp_h"),
        pl.col("dst_port").alias("id.resp_p"),
        *("proto", "service", "duration"),
        orig_bytes="bytes_sent",
        resp_bytes="bytes_received",
        conn_state="state",
        orig_pkts="packets",
    )
    zeek_log(folder, "conn", records)
    server = pl.format("host-{}.example", pl.col("id.resp_h").str.split(".").list.last())
    handshakes = records.filter(service="ssl").select(*records.columns[:6], server_name=server)
    zeek_log(folder, "ssl", handshakes)


def zeek():
    for day in range(3):
        zeek_day(Path(f"incident/2024-03-0{day + 1}"), day)
    zeek_day(Path("today"), 9)
    Path("rules.csv").write_text(
        "label,host,port,end\n"
        "malicious,203.0.113.0/27,,2024-03-03\n"
        "malicious,192.0.2.200,4444,\n"
        "benign,,,\n"
    )


def traces(prefix, families=FAMILIES):
    rows = [
        (" ".join(generator.choice(ORDINARY * 3 + calls.split(), 20)), family)
        for family, (count, calls) in families.items()
        for _ in range(count)
    ]
    frame = pl.DataFrame(rows, ["api", "family"], orient="row")
    return frame.insert_column(0, pl.Series("sha256", hashes(prefix, len(rows))))


def behaviours(prefix, count):
    ransomware = (generator.random(count) < 0.3).astype(int)
    counts = {
        name: generator.lognormal(np.log(usual)[ransomware], 1.2).astype(int)
        for name, usual in BEHAVIOURS.items()
    }
    labels = np.array(["goodware", "ransomware"])[ransomware]
    return pl.DataFrame({"sha256": hashes(prefix, count), **counts, "label": labels})


def malware():
    traces("old").write_csv("traces.csv")
    foreign = pl.DataFrame({"sha256": hashes("foreign", 1), "api": "mmap execve"})
    pl.concat([traces("new").drop("family").gather_every(120), foreign]).write_csv("unknown.csv")
    samples = behaviours("first", 4000)
    samples.write_csv("samples.csv")
    behaviours("later", 500).write_csv("later.csv")
    behaviours("held", 500).write_csv("held-out.csv")
    Path("erase.txt").write_text(samples["sha256"][0] + "\n")


def next_month():
    samples = traces("next", FAMILIES | NEW_FAMILY).sample(fraction=1, shuffle=True, seed=0)
    samples.drop("family").write_csv("next-month.csv")
    samples.drop("api").write_csv("next-month.truth.csv")


def answer(file):
    truth = dict(pl.read_csv("next-month.truth.csv").iter_rows())
    sheet = pl.read_csv(file, infer_schema=False)
    sheet.with_columns(label=pl.col("sha256").replace_strict(truth)).write_csv(file)


if __name__ == "__main__":
    if sys.argv[1:]:
        answer(sys.argv[1])
    else:
        flows()
        zeek()
        malware()
        next_month()
