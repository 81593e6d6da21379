"""`qtriage.queue`: what to look at first."""

import warnings
from collections.abc import Sequence
from typing import Any

import polars as pl

from qtriage.analyst.inputs import model_of, tables_of
from qtriage.analyst.queue.ranking import MOST_GROUPS, rank
from qtriage.docstrings import with_shared_parameters
from qtriage.readers import ReadOptions


@with_shared_parameters
def queue(
    model: Any,
    data: Any,
    *,
    by: str | None = None,
    top: int | None = None,
    benign: str | Sequence[str] = (),
    **options: Any,
) -> pl.DataFrame:
    """Rank conversations, hosts, a column's groups or single rows, the most urgent first.

    Parameters
    ----------
    $model
    $data
    by : str, optional
        ``"conversation"``, ``"host"`` or a column. By default flows are grouped by conversation,
        and other rows stand alone.
    top : int, default 100000
        The most lines to give.
    benign : str or sequence of str, optional
        The harmless classes, where neither their names nor a false-alarm budget tell.
    $options

    Returns
    -------
    polars.DataFrame
        A line for each group, with those of these columns that the data allows.

        - ``rank`` and ``score``: its place, and the probability that it is not benign.
        - ``verdict``: the commonest among its rows.
        - ``rows`` and ``alerts``: its rows, and those whose verdict is a threat or ``review``.
        - ``source``, ``destination``, ``port``, ``protocol`` and ``service``: for a host or a
          column's group, those of the row that ``why`` explains.
        - ``names``: up to three names from DNS, HTTP and TLS.
        - ``bytes_sent`` and ``bytes_received``: as the source, or the host, sees them.
        - ``first_seen`` and ``last_seen``: when its first and its last flow began, in UTC.
        - ``interval``: the median gap between its first 200 flows, in seconds.
        - ``regularity``: 1 less the gaps' median deviation as a share of that. A beacon is near 1,
          and flows at random times near 0.3. Both are missing under 4 flows.
        - The id, or else ``row``, counted from 1: the highest-scoring row that has its verdict.
        - ``why``: what drove that row's verdict. Only the first 1,000 lines have it.

    Examples
    --------
    >>> import polars as pl
    >>> import qtriage
    >>> flows = pl.DataFrame({"duration": [at / 100 + 30 * (at % 2) for at in range(100)]})
    >>> labels = ["scan", "benign"] * 50
    >>> model = qtriage.DQNClassifier().fit(flows, labels)
    >>> new = pl.DataFrame({"duration": [30.5, 0.5]})
    >>> qtriage.queue(model, new).select("row", "verdict").rows()
    [(2, 'scan'), (1, 'benign')]
    """
    trained = model_of(model)
    reading = ReadOptions(**options, keep_bad_rows=True, carry=(by,) if by else ())
    named = list(map(str, benign)) if isinstance(benign, list | tuple | set) else [str(benign)]
    tables = tables_of(trained, data, reading)
    found = rank(trained, tables, by, MOST_GROUPS if top is None else top, named, reading.id)
    for warning in found.warnings:
        warnings.warn(warning, stacklevel=2)
    if top is None and found.groups > MOST_GROUPS:
        warnings.warn(f"{found.summary()} Raise `top` for more.", stacklevel=2)
    return found.frame
