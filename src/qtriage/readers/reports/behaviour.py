"""The behaviour record that every sandbox's report is reduced to."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import PureWindowsPath
from typing import Any

import polars as pl

from qtriage.readers.calls import CALLS
from qtriage.readers.options import ReadOptions
from qtriage.readers.table import Kind, Table

VERDICT = "verdict_"
VERDICTS = ("score", "signatures", "severe_signatures", "techniques", "detections", "reputation")
_PROGRAMS = (".exe", ".dll", ".sys", ".scr", ".bat", ".cmd", ".ps1", ".vbs", ".js")
_AUTOSTART = ("currentversion\\run", "\\winlogon\\", "controlset\\services\\", "001\\services\\")
_SHELLS = ("cmd.exe", "powershell", "wscript", "cscript", "mshta", "rundll32")
_RECOVERY_TOOLS = ("vssadmin", "shadowcopy", "bcdedit", "wbadmin")
_CALL_GROUPS = {
    "api_file_calls": "file|directory",
    "api_registry_calls": "^reg[a-z]*(key|value)|^(nt|zw)[a-z]*key",
    "api_network_calls": "^(internet|http|winhttp|wsa|dns|url)|socket|^(connect|send|recv)",
    "crypto_calls": "^[bn]?crypt",
    "crypto_key_calls": "^[bn]?crypt.*key",
    "crypto_encrypt_calls": "^[bn]?crypt(encrypt|protect)",
    "crypto_decrypt_calls": "^[bn]?crypt(decrypt|unprotect)",
    "crypto_hash_calls": "^[bn]?crypt.*hash",
    "multiprocess_injection_calls": "writeprocessmemory|writevirtualmemory|remotethread|queue.*apc",
}


@dataclass
class Behaviour:
    """What a sample did. None stands for what this kind of sandbox does not record."""

    sandbox: str
    sha256: str | None = None
    calls: list[str] | None = None
    files_read: list[str] | None = None
    files_written: list[str] | None = None
    files_deleted: list[str] | None = None
    keys_read: int | None = None
    keys_written: int | None = None
    keys_deleted: int | None = None
    written_keys: list[str] | None = None
    parents: dict[Any, Any] | None = None
    """Each process's parent, by process id."""
    commands: list[str] | None = None
    hosts: int | None = None
    domains: int | None = None
    dns_requests: int | None = None
    http_requests: int | None = None
    connections: int | None = None
    verdicts: dict[str, float | None] = field(default_factory=dict)
    """By the names in `VERDICTS`."""

    def record(self, verdicts: bool) -> dict[str, Any]:
        """Counts only: a path can hold the sample's own name, and that its label."""
        written, parents = self.files_written, self.parents
        suffixes = written and [PureWindowsPath(path).suffix.lower() for path in written]
        record = {
            "sha256": self.sha256,
            "sandbox": self.sandbox,
            "files_read": _distinct(self.files_read),
            "files_written": _distinct(written),
            "files_deleted": _distinct(self.files_deleted),
            "files_written_extensions": _distinct(suffixes),
            "files_written_folders": _distinct(
                written and [p.rpartition("\\")[0] for p in written]
            ),
            "files_written_programs": None
            if written is None
            else sum(p.lower().endswith(_PROGRAMS) for p in set(written)),
            "registry_read": self.keys_read,
            "registry_written": self.keys_written,
            "registry_deleted": self.keys_deleted,
            "registry_autostart": _mentioning(self.written_keys, _AUTOSTART),
            "process_count": _distinct(parents),
            "process_commands": _distinct(self.commands),
            "process_shells": _mentioning(self.commands, _SHELLS),
            "process_recovery_tools": _mentioning(self.commands, _RECOVERY_TOOLS),
            "multiprocess_children": None
            if parents is None
            else sum(p in parents for p in parents.values()),
            "multiprocess_depth": None if parents is None else _depth(parents),
            "network_hosts": self.hosts,
            "network_domains": self.domains,
            "network_dns_requests": self.dns_requests,
            "network_http_requests": self.http_requests,
            "network_connections": self.connections,
            **({} if self.calls is None else _call_features(self.calls)),
        }
        return record | {VERDICT + name: self.verdicts.get(name) for name in VERDICTS if verdicts}


def _distinct(items: Iterable[Any] | None) -> int | None:
    return None if items is None else len(set(items))


def _mentioning(texts: list[str] | None, words: tuple[str, ...]) -> int | None:
    if texts is None:
        return None
    return sum(any(word in text.lower() for word in words) for text in set(texts))


def _depth(parents: dict[Any, Any]) -> int:
    """The generations in the process tree. Ids are reused, so it can hold a circle."""
    children: dict[Any, list[Any]] = {}
    for pid, parent in parents.items():
        children.setdefault(parent, []).append(pid)
    depth, generation = 0, [pid for pid, parent in parents.items() if parent not in parents]
    while generation:
        depth, generation = depth + 1, [c for pid in generation for c in children.get(pid, [])]
    return max(depth, min(len(parents), 1))


def _call_features(calls: list[str]) -> dict[str, Any]:
    series = pl.Series(CALLS, calls, pl.String)
    counts = series.value_counts(name="times")
    name = pl.col(CALLS).str.to_lowercase().str.replace(r"^.*\.", "")
    features = (
        counts.lazy()
        .with_columns(name)
        .select(
            api_calls=pl.col("times").sum(),
            api_distinct_calls=pl.col(CALLS).n_unique(),
            **{
                key: pl.col("times").filter(pl.col(CALLS).str.contains(pattern)).sum()
                for key, pattern in _CALL_GROUPS.items()
            },
        )
    )
    return {**features.collect().row(0, named=True), CALLS: series}


@cache
def count_names() -> frozenset[str]:
    """The numeric columns of a record."""
    return frozenset(Behaviour("", calls=[]).record(verdicts=True)) - {"sha256", "sandbox", CALLS}


def describe(table: Table, options: ReadOptions) -> Table | None:
    """The roles of a record's columns, also after `qtriage extract` has saved them."""
    columns = table.cells.columns
    if not {"sandbox", "files_written_extensions"} <= set(columns):
        return None
    kinds: dict[str, Kind] = {**dict.fromkeys(count_names(), "number"), CALLS: "calls"}
    verdicts = () if options.verdicts else VERDICTS
    withheld = {VERDICT + name: "is the sandbox's own verdict" for name in verdicts}
    return replace(
        table,
        format="report",
        target="label",
        label_columns=("label",),
        id="file",
        carried=("sha256",),
        excluded={"sandbox": "names the tool, not the sample's behaviour", **withheld},
        kinds=kinds,
    )
