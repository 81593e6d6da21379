"""Call lists as sparse counts of calls and of pairs of calls or, for SINNER, as a row of ids."""

from typing import Literal, NamedTuple

import numpy as np
import polars as pl
from msgspec import Struct

from qtriage.encoders.selection import most_informative
from qtriage.encoders.sparse import Entries, look_up
from qtriage.encoders.tokens import UNKNOWN, codes_in, positions
from qtriage.encoders.traces import TraceForm, Traces
from qtriage.errors import DataError

CallEncoding = Literal["damped_ngrams", "ngrams", "ids"]

MAX_NGRAMS = 2048


class FittedCalls(NamedTuple):
    """An encoder, and what its `traces` and `counts` would give for the training cells."""

    encoder: "CallEncoder"
    traces: Traces
    counts: Entries | None


class CallEncoder(Struct, frozen=True):
    column: str
    names: list[str]
    """Every call seen in training, sorted."""
    form: TraceForm
    ngrams: np.ndarray | None
    """The codes of the n-grams that are inputs. None where calls are taken as ids."""
    damped: bool = False
    """Whether counts go through the logarithm twice, which suits a network on long traces."""

    @classmethod
    def fit(
        cls, cells: pl.Series, labels: np.ndarray, encoding: CallEncoding, max_calls: int | None
    ) -> FittedCalls:
        traces = Traces.of(cells)
        seen = TraceForm.of(traces)
        no_repeats = seen.no_repeats or encoding == "ids"
        form = TraceForm(seen.each_once, no_repeats, min(seen.length, max_calls or seen.length))
        traces = form.reduce(traces)
        names = traces.names.to_list()
        if encoding == "ids":
            return FittedCalls(cls(cells.name, names, form, None), traces, None)
        rows, codes, counts = _count_ngrams(traces)
        ngrams = most_informative(codes, labels[rows], labels, MAX_NGRAMS)
        encoder = cls(cells.name, names, form, ngrams, damped=encoding == "damped_ngrams")
        return FittedCalls(encoder, traces, encoder._entries(rows, codes, counts))

    def traces(self, cells: pl.Series) -> Traces:
        """The cells in the training traces' form, with the model's codes or UNKNOWN."""
        traces, names = Traces.of(cells), pl.Series(self.names, dtype=pl.String)
        if len(names) and len(traces.names) and _are_ids(traces.names) and not _are_ids(names):
            raise DataError(
                f"The column {self.column!r} holds call ids, but the model was trained on call "
                "names. Give the names of the ids with --names."
            )
        traces = self.form.reduce(traces)
        return traces._replace(names=names, calls=codes_in(names, traces.names)[traces.calls])

    def counts(self, traces: Traces) -> Entries:
        """log2(1 + count) of each n-gram, so that a loop does not drown the rest of a trace."""
        return self._entries(*_count_ngrams(traces))

    def _entries(self, rows: np.ndarray, codes: np.ndarray, counts: np.ndarray) -> Entries:
        assert self.ngrams is not None
        found, places = look_up(self.ngrams, codes)
        values = np.log2(1 + np.arange(counts.max(initial=0) + 1))
        if self.damped:
            values = np.log2(1 + values)
        return Entries(rows[found], places, values[counts[found]], len(self.ngrams))

    def ids(self, traces: Traces) -> np.ndarray:
        """One row for each position: ids from 1 by sorted name; 0 for padding and the unknown."""
        ids = np.zeros((self.form.length, traces.height), np.float32)
        ids[positions(traces.rows), traces.rows] = traces.calls + 1
        return ids


def _are_ids(names: pl.Series) -> bool:
    return bool(names.str.contains(r"^\d+$").all())


def _count_ngrams(traces: Traces) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The row, code and count of each n-gram of known calls.

    With n names, the call ``b`` has the code ``b``, and the pair ``a b`` has ``(a + 1) * n + b``.
    """
    names, rows, calls = len(traces.names), traces.rows, traces.calls
    codes = max(1, names * (names + 1))
    if codes * traces.height >= 2**63:
        raise DataError(f"{names:,} distinct calls are too many to count in pairs.")
    known = calls != UNKNOWN
    key = np.int32 if codes * (traces.height + 1) < 2**31 else np.int64  # Half the time to sort.
    singles = rows.astype(key) * codes + calls
    paired = known[:-1] & known[1:] & (rows[:-1] == rows[1:])
    pairs = singles[1:] + (calls[:-1].astype(key) + 1) * names
    keys, counts = np.unique(np.concatenate([singles[known], pairs[paired]]), return_counts=True)
    owners = keys // codes  # `divmod` takes several times as long.
    return owners, keys - owners * codes, counts
