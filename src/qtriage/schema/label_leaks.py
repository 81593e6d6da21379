"""The leak guard's second half: columns that are another label."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from qtriage.readers.names import name_key, name_words
from qtriage.readers.reports.behaviour import count_names
from qtriage.schema.association import predictive_power, share_given_away, uncertainty_coefficient
from qtriage.schema.kinds import Column
from qtriage.schema.label_names import Claim, label_claim, label_prefix, opens_with_threat
from qtriage.schema.meanings import is_destination_port, is_duration, is_quantity, lists_tokens
from qtriage.schema.placeholders import means_no_value

OTHER_LABEL = "another label"
GIVES_AWAY = "another label: it gives some classes away"
ONE_HOT = "another label, one-hot encoded"
RECODED = "another label: each class has one value of it"
ATTACKS_ALONE = "another label: it is filled for attacks alone"
PARTITION = "another label: it is one of several flags that divide the classes among them"

BY_VALUES_ALONE = (RECODED, ATTACKS_ALONE, PARTITION)
"""No name supports these, and a few rows can show them by chance."""

_MEASURED = re.compile(r"\b(proto|protocol|service|flags?|state|port|ttl|bytes|packets|pkts)\b")
_PROTOCOL = re.compile(r"\b(icmp|tcp|udp|dns|https?|ssl|tls)\b")
_BENIGN = re.compile(r"benign|normal|clean|good(ware)?|legit(imate)?|harmless|background")
_AGREEMENT, _UNRELATED = 0.95, 0.05
_FEWEST_ROWS, _SMALLEST_SHARE = 20, 0.1
_GLANCED_ROWS = 256


class LabelLeakGuard:
    """Finds columns that restate the labels.

    Strength alone never convicts: a measurement may predict the label perfectly. A column must also
    be named as labels are, or hold the classes' names, or have a form that follows from the class.
    """

    def __init__(self, labels: pl.Series) -> None:
        self._labels = labels.alias("label")
        rows = self._labels.to_frame().with_row_index("row")
        # The first row of each row's class, which also serves as the class's number.
        self._peers = (
            rows.select(pl.min("row").over("label")).to_series().to_numpy().astype(np.intp)
        )
        # A few rows refute most suspicions, and which rows those are changes no result.
        self._glance = slice(None, None, len(labels) // _GLANCED_ROWS + 1)
        sizes = np.bincount(self._peers)
        firsts, sizes = np.flatnonzero(sizes), sizes[sizes > 0]
        self._firsts, self._sizes = firsts, sizes
        names = [name_key(name or "") for name in labels.gather(firsts).cast(pl.String)]
        self._class_names = {name for name in names if re.search(r"[^\W\d]", name)}
        benign = [_BENIGN.match(name) is not None for name in names]
        if not any(benign):
            benign = np.isin(names, ["0", "0.0", "false"]) | (sizes == sizes.max(initial=0))
        self._benign = [self._peers == first for first in firsts[benign][:_FEWEST_ROWS]]

    def reason(self, column: Column, name: str) -> str | None:
        """Why the column is another label, or None."""
        values, is_text = column.values, column.kind != "number"
        if name in count_names() or (column.kind == "calls" and lists_tokens(name)):
            return None
        claim = label_claim(name, is_text)
        if values.dtype.is_nested():
            if not claim:
                return None
            values = values.cast(pl.List(pl.String)).list.join(" ")
        if claim == Claim.CERTAIN or (claim == Claim.STATED and self._is_related(values)):
            return OTHER_LABEL
        if _is_measured(name):
            return None
        if (claim or self._names_a_class(name, values)) and self._agrees(values):
            return OTHER_LABEL
        if claim == Claim.FAINT and is_text and self._names_a_class(name, values):
            claim = Claim.LIKELY
        if self._gives_away(values, claim):
            return GIVES_AWAY
        if self._follows_from_class(values):
            return RECODED
        # A protocol's field, or a quantity, can be filled for the one attack that has it.
        is_field = not claim and (is_quantity(name) or _PROTOCOL.search(name_words(name)))
        if is_field or not self._is_filled_for_attacks(values, claim):
            return None
        return GIVES_AWAY if claim else ATTACKS_ALONE

    def one_hot_reasons(self, numbers: Mapping[str, pl.Series]) -> dict[str, str]:
        """Those of these columns that are a label only together. Keys are free of any wrapper."""
        named, aligned = defaultdict(list), defaultdict(list)
        for name, values in numbers.items():
            if (prefix := label_prefix(name)) and _is_flag(values):
                named[prefix].append(name)
            if self._marks_classes(values) and _is_flag(values):
                aligned[name_words(name).partition(" ")[0]].append(name)
        reasons: dict[str, str] = {}
        for names in _with_their_union(aligned):
            flags = [numbers[name] for name in names]
            if not all(map(_is_measured, names)) and self._divide_the_classes(flags):
                reasons |= dict.fromkeys(names, PARTITION)
        namesakes = [name for name in numbers if self._is_namesake(name, numbers[name])]
        namesakes = [name for name in namesakes if self._agrees(numbers[name])]
        if len(namesakes) > 1:
            reasons |= dict.fromkeys(namesakes, ONE_HOT)
        for prefix, names in named.items():
            flags = [numbers[name] for name in names]
            if not all(map(_is_measured, names)) and self._are_named_label(prefix, flags):
                reasons |= dict.fromkeys(names, ONE_HOT)
        return reasons

    def _are_named_label(self, prefix: str, flags: list[pl.Series]) -> bool:
        claim, codes = label_claim(prefix, is_text=False), _decoded(flags)
        if codes is None or (len(flags) < 2 and claim < Claim.STRONG):
            return False
        values = pl.Series(codes).cast(pl.String)
        return self._agrees(values) or self._gives_away(values, claim)

    def _divide_the_classes(self, flags: list[pl.Series]) -> bool:
        """No row has two of the flags. Those with none are one class, or a lesser part of one."""
        if len(flags) < 2 or (codes := _decoded(flags)) is None:
            return False
        rest = self._peers[codes == 0]
        if len(codes) - len(rest) < _FEWEST_ROWS or not _are_equal(rest):
            return False
        whole_class = np.count_nonzero(np.isin(self._peers, rest[:1]))
        return bool(len(rest) == whole_class or len(rest) < whole_class / 2)

    def _marks_classes(self, values: pl.Series) -> bool:
        """Whether the rows that hold 1 are of one class, or are whole classes."""
        marked = values.to_numpy() == 1
        peers = self._peers[marked.nonzero()]
        if not 0 < len(peers) < len(marked):
            return False
        if _are_equal(peers):
            return True
        return bool(len(peers) == self._sizes @ marked[self._firsts] and marked[peers].all())

    def _is_namesake(self, name: str, values: pl.Series) -> bool:
        """A rare attack can be named for the flag that marks it, as KDD's `land` is."""
        if name_key(name) not in self._class_names or values.dtype == pl.String:
            return False
        return _is_flag(values) and values.sum() < _SMALLEST_SHARE * len(values)

    def _names_a_class(self, name: str, values: pl.Series) -> bool:
        if self._is_namesake(name, values):
            return False
        if not self._class_names.isdisjoint(name_words(name).split()) and not is_quantity(name):
            return True
        if values.dtype != pl.String:
            return False
        spellings = values.drop_nulls().unique().str.to_lowercase().str.replace_all(r"[\s_]", "")
        return spellings.is_in(self._class_names).any()

    def _is_related(self, values: pl.Series) -> bool:
        related = uncertainty_coefficient(values, self._labels) > _UNRELATED
        return related or share_given_away(values, self._labels) > 0

    def _agrees(self, values: pl.Series) -> bool:
        """A coarser label follows from the class, and the class follows from a finer one."""
        if predictive_power(self._labels, values) >= _AGREEMENT:
            return True
        repeats = values.n_unique() <= len(values) / 2
        return repeats and predictive_power(values, self._labels) >= _AGREEMENT

    def _gives_away(self, values: pl.Series, claim: Claim) -> bool:
        if claim < Claim.LIKELY:
            return False
        share = share_given_away(values, self._labels)
        if claim > Claim.LIKELY:
            return share > 0
        return share >= (0.5 if values.dtype == pl.String else _AGREEMENT)

    def _follows_from_class(self, values: pl.Series) -> bool:
        if values.dtype == pl.Float32:
            keys = values.to_numpy().view(np.uint32)  # As bits, missing cells equal each other.
        elif values[self._glance].equals(values.gather(self._peers[self._glance])):
            keys = values.fill_null("").cast(pl.Categorical).to_physical().to_numpy()
        else:
            return False
        of_class = keys[self._firsts]
        if _are_equal(of_class) or (keys[self._glance] != keys[self._peers[self._glance]]).any():
            return False
        # A flag that marks one small family is what an honest signature looks like.
        commonest = np.bincount(np.unique_inverse(of_class).inverse_indices, self._sizes).max()
        if len(keys) - commonest < max(_FEWEST_ROWS, _SMALLEST_SHARE * len(keys)):
            return False
        return np.array_equal(keys, keys[self._peers])

    def _is_filled_for_attacks(self, values: pl.Series, claim: Claim) -> bool:
        """Blank for the harmless class, and filled for nearly all others or, if named, for some."""
        if values.dtype == pl.String:
            distinct = values.drop_nulls().unique()
            placeholders = distinct.filter(means_no_value(distinct))
            values = values.replace(placeholders, None) if len(placeholders) else values
        if not values.has_nulls():
            return False
        filled, count = values.is_not_null().to_numpy(), values.count()
        for benign in self._benign:
            harmless = int(np.count_nonzero(benign))
            enough = _FEWEST_ROWS / 2 if claim >= Claim.LIKELY else 0.9 * (len(benign) - harmless)
            blank = np.count_nonzero(filled & benign) <= min(count, harmless) / 100
            if blank and harmless >= _FEWEST_ROWS and count >= max(enough, _FEWEST_ROWS / 2):
                return True
        return False


def _is_measured(name: str) -> bool:
    named = _MEASURED.search(name_words(name)) or is_duration(name) or is_destination_port(name)
    return bool(named) and not opens_with_threat(name)


def _is_flag(values: pl.Series) -> bool:
    cells = values.to_numpy()
    return bool(np.count_nonzero((cells == 0) | (cells == 1)) == values.count())


def _are_equal(numbers: np.ndarray) -> bool:
    return not np.count_nonzero(numbers != numbers[:1])


def _decoded(flags: list[pl.Series]) -> np.ndarray | None:
    """For each row, which of the flags it has, counted from 1. None if some row has two."""
    codes = np.zeros(len(flags[0]), np.intp)
    for code, flag in enumerate(flags, 1):
        marked = flag.to_numpy() == 1
        if codes[marked].any():
            return None
        codes[marked] = code
    return codes


def _with_their_union(groups: Mapping[str, list[str]]) -> Iterator[list[str]]:
    """Flags share the first word of their names, or are named by their values alone."""
    yield from groups.values()
    yield [name for names in groups.values() for name in names]
