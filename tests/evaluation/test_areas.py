import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from qtriage.evaluation.rankings import Ranking


@pytest.mark.parametrize("weighted", [False, True])
def test_the_areas_are_scikit_learns_also_with_ties(weighted):
    generator = np.random.default_rng(0)
    members = generator.random(500) < 0.2
    scores = (generator.normal(size=500) + members).round(1)
    rows = generator.integers(1, 9, 500).astype(float) if weighted else None
    theirs = [
        f(members, scores, sample_weight=rows) for f in (roc_auc_score, average_precision_score)
    ]
    assert Ranking(members, scores, rows).areas() == pytest.approx(theirs, abs=1e-12)
