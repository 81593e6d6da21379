"""`--label-rules`: each flow gets the label of the first rule that matches it."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from qtriage.errors import DataError
from qtriage.readers.flows import Flows
from qtriage.readers.options import ReadOptions
from qtriage.readers.side.labels import labelled
from qtriage.readers.side.rules import Rule, Span, address_number, read_rules
from qtriage.readers.table import PROBLEM, Table
from qtriage.readers.times import lacks_zone
from qtriage.wording import counted

_RULES_TOLD = 50
_NO_RULE = -1


def with_label_rules(tables: Iterator[Table], path: Path, options: ReadOptions) -> Iterator[Table]:
    """A label that `--labels` has given stands: an analyst's answer outranks a rule."""
    rules, notes = read_rules(path)
    needed = _needed_fields(rules)
    labels = pl.Series([None, *(rule.label for rule in rules)], dtype=pl.String)
    counts = np.zeros(len(labels), np.int64)
    for table in tables:
        cells = table.cells
        unread = cells.get_column(PROBLEM, default=labels.clear(cells.height)).is_not_null()
        answers = cells[table.target] if options.labels and table.target else None
        waiting = ~unread if answers is None else ~unread & answers.is_null()
        chosen = np.full(cells.height, _NO_RULE)
        if waiting.any():
            flows = _flows(table, needed, path)
            chosen = _first_rules(rules, flows, needed, waiting.to_numpy(writable=True))
            if "time" in needed and lacks_zone(cells[flows.columns["time"]].head(100)):
                notes = [*dict.fromkeys([*notes, "The data's times have no zone: taken as UTC."])]
        counts += np.bincount(chosen[waiting.to_numpy()] + 1, minlength=len(counts))
        found = labels.gather(chosen + 1)
        if answers is None:
            table = labelled(table, found, options, "rules file")
        else:
            table = labelled(table, answers.fill_null(found), options, None)
        yield table
    if counts[0] and not counts[1:].any() and not options.labels:
        raise DataError(f"{path}: none of its rules matches any of the {counts[0]:,} flows")
    for note in [*notes, *_report(path, rules, counts.tolist())]:
        yield table.closing(note)


def _needed_fields(rules: Sequence[Rule]) -> set[str]:
    fields = {"start": ["time"], "end": ["time"], "host": ["source", "destination"]}
    return {field for rule in rules for name in rule.written for field in fields.get(name, [name])}


def _flows(table: Table, needed: set[str], path: Path) -> Flows:
    flows = Flows.of(table)
    if flows is None:
        raise DataError(
            f"{path}: rules label flows, but the data has no source and destination addresses, "
            "under names such as src_ip and dst_ip"
        )
    # JSON leaves out what is unset, so one batch of it may well lack a field.
    if table.header and (missing := needed - flows.columns.keys()):
        raise DataError(f"{path}: its rules need each flow's {min(missing)}, which the data lacks")
    return flows


class _AddressIndex:
    """The rows in order of address, so that a long list of hosts costs little more than one."""

    def __init__(self, addresses: pl.Series) -> None:
        distinct = addresses.unique().drop_nulls()
        numbered = sorted((address_number(text), text) for text in distinct.to_list())
        self._numbers = [number for number, _ in numbered]
        places = addresses.replace_strict(
            pl.Series([text for _, text in numbered], dtype=pl.String),
            np.arange(len(numbered)),
            default=-1,
        ).to_numpy()
        self._rows = np.argsort(places)
        self._starts = np.searchsorted(places[self._rows], np.arange(len(numbered) + 1))

    def rows_in(self, network: Span) -> np.ndarray:
        first, last = network
        start = self._starts[bisect_left(self._numbers, first)]
        return self._rows[start : self._starts[bisect_right(self._numbers, last)]]


def _first_rules(
    rules: Sequence[Rule], flows: Flows, needed: set[str], waiting: np.ndarray
) -> np.ndarray:
    """For each waiting row, the number of the first rule that matches it."""
    ends = {end: _AddressIndex(flows.get(end)) for end in {"source", "destination"} & needed}
    fields = {name: flows.get(name) for name in needed - ends.keys()}
    chosen = np.full(len(waiting), _NO_RULE)
    for number, rule in enumerate(rules):
        rows = None
        for name, network in rule.networks.items():
            indices = ends.values() if name == "host" else [ends[name]]
            inside = np.concatenate([index.rows_in(network) for index in indices])
            rows = inside if rows is None else rows[np.isin(rows, inside)]
        rows = np.flatnonzero(waiting) if rows is None else rows[waiting[rows]]
        if len(rows):
            rows = _meeting_other_conditions(rule, fields, rows)
            chosen[rows], waiting[rows] = number, False
    return chosen


def _meeting_other_conditions(
    rule: Rule, fields: dict[str, pl.Series], rows: np.ndarray
) -> np.ndarray:
    conditions = []
    if rule.ports:
        conditions.append(fields["port"][rows].is_between(*rule.ports))
    if rule.protocol:
        conditions.append(fields["protocol"][rows] == rule.protocol)
    if rule.start is not None:
        conditions.append(fields["time"][rows].dt.epoch("us") >= rule.start)
    if rule.end is not None:
        conditions.append(fields["time"][rows].dt.epoch("us") <= rule.end)
    met = [condition.fill_null(False).to_numpy() for condition in conditions]
    return rows[np.logical_and.reduce(met)] if met else rows


def _report(path: Path, rules: Sequence[Rule], counts: list[int]) -> Iterator[str]:
    unmatched, by_rule = counts[0], list(zip(rules, counts[1:], strict=True))
    used = [(rule, count) for rule, count in by_rule if count]
    for rule, count in used[:_RULES_TOLD]:
        yield f"{path}, {rule}: labelled {counted(count, 'row')} {rule.label!r}."
    if others := used[_RULES_TOLD:]:
        rows = counted(sum(count for _, count in others), "row")
        yield f"{path}: {counted(len(others), 'more rule')} labelled {rows}."
    unused = [rule for rule, count in by_rule if not count]
    for rule in unused[:_RULES_TOLD]:
        yield f"{path}, {rule}: matched no row, or none that an earlier rule had left."
    if unused[_RULES_TOLD:]:
        yield f"{path}: {counted(len(unused) - _RULES_TOLD, 'more rule')} matched no row."
    if unmatched:
        yield (
            f"{path}: no rule matched {counted(unmatched, 'row')}, left with no label. A rule "
            "with only a label is the default."
        )
