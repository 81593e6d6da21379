"""The descriptions of parameters that several public functions and estimators share."""

import re
from collections.abc import Callable
from textwrap import indent
from typing import Any, TypeVar

Documented = TypeVar("Documented", bound=Callable[..., Any])

_SHARED = {
    "model": """
model : estimator or path
    A fitted qtriage estimator, or the folder of a saved model.
""",
    "data": """
data : paths, data frame, array or Dataset
    Files or folders in any format that the command reads, a pandas or Polars frame, an
    array with the columns of training, or what ``read`` gave.
""",
    "X": """
X : data frame, array, sparse matrix or list of call lists
    The rows. Named columns are matched by name. Cells may be text, missing or infinite.
""",
    "y": """
y : array-like, optional
    The label of each row, unless the data has its labels.
""",
    "fit": """
X : data frame, array, sparse matrix or list of call lists
    The rows, from pandas, Polars, NumPy or SciPy. Cells may be text, missing or infinite.
y : array-like
    The class of each row, as text, whole numbers or booleans.
sample_weight : array-like, optional
    How much each row counts. For a network, it sets how often the row is drawn.
""",
    "choice": """
drop : str or sequence of str, optional
    Columns not to learn from.
keep : str or sequence of str, optional
    Columns to learn from even if they look like ids, addresses, times or other labels.
""",
    "options": """
**options
    How the data is read: any of the options of ``read``, such as ``target`` or ``labels``.
""",
    "decision": """
**decision
    Another decision for this call alone: ``reward_exponent``, ``costs``, or ``benign`` with
    ``max_false_alarms``, as the estimator takes them.
""",
    "reward_exponent": """
reward_exponent : float, optional
    Weigh each class by ``count ** -reward_exponent``: 0 takes the likeliest class, and 1
    treats all classes as equally common. By default the weights are those that give the best
    expected macro-F1 on held-out training rows.
""",
    "point": """
benign : label, optional
    The class whose alarms are false, for ``max_false_alarms``.
max_false_alarms : float or str, optional
    The share of benign rows that may get another verdict, such as 0.001 or ``"0.1%"``. It
    needs about ``4 / max_false_alarms`` benign rows, and holds for rows like those of training.
costs : mapping, optional
    The cost of each mistake, as ``costs[true][predicted]``. The verdict is then the class of
    least expected cost. An unlisted mistake costs 1, and a hit nothing.
""",
    "estimator": """
abstain : bool, default False
    Whether ``review`` names the rows that are unsure, or unlike any training data.
kinds : mapping, optional
    ``"number"``, ``"category"`` or ``"calls"`` for columns whose values would mislead.
keep : sequence of str, optional
    Columns to learn from even if they look like ids, addresses, times or other labels.
random_state : int, RandomState or None, default 0
    The seed, which fixes every result. The order of the rows changes none.
n_jobs : int, optional
    How many cores to train and score on: by default all, and with -2 all but one. Polars keeps
    its own threads for a few short steps, unless ``POLARS_MAX_THREADS`` was set before it loaded.
    The last bits of a lone network follow this number. Those of a fusion or of shards do not.
""",
    "attributes": """
classes_ : ndarray
    The sorted labels.
n_features_in_ : int
    The number of columns that ``fit`` was given.
feature_names_in_ : ndarray
    Their names, if they had any.
dropped_columns_ : dict
    The reason for each column that was not learnt from.
model_ : Model
    The fitted state, as it is saved.
""",
    "network": """
max_calls : int, default 512
    Cut each trace after so many calls.
device : str, default "cpu"
    Where PyTorch trains and scores, such as ``"cuda"``.
""",
    "baseline": """
weighting : {"balanced", "inverse", "complement"}, default "balanced"
    The weight of a class with ``n`` of all ``m`` rows, among ``K`` classes: ``m / (K * n)``,
    ``1 / n`` or ``1 - n / m``.
n_jobs : int, optional
    How many threads to train and score on: by default one for each core.
random_state : int, default 0
    The seed of training.
""",
    "traces": """
X : list of call lists, or data frame
    The traces. A table has one column, which holds them as lists or as text.
""",
    "change": """
reason : str, optional
    Why the change is made. It goes in the receipt, so put nothing there that may have to be
    erased.
dry_run : bool, default False
    Change nothing, and tell which shards would be retrained.
""",
}
_PLACEHOLDER = re.compile(r"^( *)\$(\w+)$", re.MULTILINE)


def with_shared_parameters(documented: Documented) -> Documented:
    """Put the shared description in place of each line of the docstring such as ``$model``."""
    documented.__doc__ = _PLACEHOLDER.sub(
        lambda line: indent(_SHARED[line[2]].strip(), line[1]), documented.__doc__ or ""
    )
    return documented
