"""It takes the place of any learner, whose settings then have no part to play."""

from qtriage.data.examples import Examples
from qtriage.decision.fitting import Evidence
from qtriage.encoders.table import TableEncoder
from qtriage.models.one_class.scorer import OneClassScorer
from qtriage.models.protocol import Fitted


def fit_one_class(examples: Examples) -> Fitted:
    encoder, _ = TableEncoder.fit(
        examples.features, examples.kinds, examples.labels, scaling="none"
    )
    note = (
        f"Every row is {examples.classes[0]!r}, so this model tells no classes apart. It ranks "
        "rows by novelty, and sends the strange ones to review."
    )
    return Fitted(OneClassScorer(encoder), Evidence(None), [note])
