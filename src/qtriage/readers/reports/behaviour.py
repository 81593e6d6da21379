"""The behaviour record that every sandbox's report is reduced to."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cache
from ntpath import splitext
from typing import Any

from qtriage.errors import DataError
from qtriage.readers.calls import CALLS
from qtriage.readers.options import ReadOptions
from qtriage.readers.reports.call_counts import call_counts
from qtriage.readers.table import Kind, Table

VERDICT = "verdict_"
VERDICTS = ("score", "signatures", "severe_signatures", "techniques", "detections", "reputation")
_SINCE_RECOUNTING = frozenset(["files_touched", "registry_touched"])
"""These came with the present rules for counting, so a table without them follows the old ones."""
_PROGRAMS = (".exe", ".dll", ".sys", ".scr", ".bat", ".cmd", ".ps1", ".vbs", ".js")
_AUTOSTART = ("currentversion\\run", "\\winlogon\\", "controlset\\services\\", "001\\services\\")
_SHELLS = ("cmd.exe", "powershell", "wscript", "cscript", "mshta", "rundll32")
_RECOVERY_TOOLS = ("vssadmin", "shadowcopy", "bcdedit", "wbadmin")


@dataclass
class Behaviour:
    """What a sample did. None stands for what this kind of sandbox does not record."""

    sandbox: str
    sha256: str | None = None
    hashes: str | None = None
    """All that the report gives of the sample, joined by spaces."""
    understood: bool = True
    """False where the report has no section that its reader knows. Its zeros then mean nothing."""
    calls: list[str] | None = None
    unlisted_calls: Counter[str] = field(default_factory=Counter)
    """Repeats that are counted, but are too many to stand in `calls`."""
    files_opened: list[str] | None = None
    """For whatever purpose. Those in the next three lists need not be named again."""
    files_read: list[str] | None = None
    files_written: list[str] = field(default_factory=list)
    files_deleted: list[str] | None = None
    files_written_count: int = 0
    """Where the report counts more files than it lists."""
    keys_touched: int | None = None
    keys_read: int | None = None
    keys_written: int | None = None
    keys_deleted: int | None = None
    written_keys: list[str] | None = None
    parents: dict[Any, Any] = field(default_factory=dict)
    """Each process's parent, by process id."""
    process_count: int = 0
    """Where the report counts more processes than it lists."""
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
        parents = self.parents
        record: dict[str, Any] = {
            "sha256": self.sha256,
            "sandbox": self.sandbox,
            **self._file_counts(),
            "registry_touched": self.keys_touched,
            "registry_read": self.keys_read,
            "registry_written": self.keys_written,
            "registry_deleted": self.keys_deleted,
            "registry_autostart": _mentioning(self.written_keys, _AUTOSTART),
            "process_count": max(len(parents), self.process_count),
            "process_commands": _distinct(self.commands),
            "process_shells": _mentioning(self.commands, _SHELLS),
            "process_recovery_tools": _mentioning(self.commands, _RECOVERY_TOOLS),
            "multiprocess_children": sum(parent in parents for parent in parents.values()),
            "multiprocess_depth": _depth(parents),
            "network_hosts": self.hosts,
            "network_domains": self.domains,
            "network_dns_requests": self.dns_requests,
            "network_http_requests": self.http_requests,
            "network_connections": self.connections,
        }
        if self.calls is not None:
            times = Counter(self.calls)
            times.update(self.unlisted_calls)
            record |= call_counts(times)
            record[CALLS] = self.calls
        if verdicts:
            record |= {VERDICT + name: self.verdicts.get(name) for name in VERDICTS}
        return record

    def _file_counts(self) -> dict[str, int | None]:
        written = set(self.files_written)
        touched = written.union(
            self.files_opened or (), self.files_read or (), self.files_deleted or ()
        )
        return {
            "files_touched": None if self.files_opened is None else len(touched),
            "files_read": _distinct(self.files_read),
            "files_written": max(len(written), self.files_written_count),
            "files_deleted": _distinct(self.files_deleted),
            "files_written_extensions": len({splitext(path)[1].lower() for path in written}),
            "files_written_folders": len({path.rpartition("\\")[0] for path in written}),
            "files_written_programs": sum(path.lower().endswith(_PROGRAMS) for path in written),
        }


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


@cache
def count_names() -> frozenset[str]:
    """The numeric columns of a record."""
    return frozenset(Behaviour("", calls=[]).record(verdicts=True)) - {"sha256", "sandbox", CALLS}


def check_counted_alike(trained_on: Collection[str], columns: Collection[str]) -> None:
    """Refuse reports to a model whose counts were made by the rules of 0.1.0."""
    if _SINCE_RECOUNTING.isdisjoint(columns) or not _SINCE_RECOUNTING.isdisjoint(trained_on):
        return
    if len(count_names().intersection(trained_on)) > len(count_names()) // 3:
        raise DataError(
            "The model was trained on reports as qtriage 0.1.0 counted them. Repeated calls, "
            "moved files and more now count differently: train it again on the reports."
        )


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
