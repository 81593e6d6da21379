import numpy as np
import polars as pl
import pytest
from sklearn.metrics import f1_score, roc_auc_score

from qtriage.studies.sinner.holdout import Holdout
from qtriage.studies.sinner.trial import Trial, score


@pytest.mark.parametrize("classes", [["a", "b"], ["a", "b", "c", "d"]])
def test_the_measures_equal_scikit_learns(classes):
    rng = np.random.default_rng(0)
    truth, verdicts = rng.choice(classes, (2, 200))
    probabilities, seen = rng.dirichlet(np.ones(len(classes)), 200), rng.random(200) < 0.7
    holdout = Holdout(None, None, None, pl.Series(truth), {}, seen, [], [])
    found = score(Trial(classes, verdicts.tolist(), probabilities.tolist(), 0, 0), holdout)
    assert found.verdict_auc == pytest.approx(
        {name: roc_auc_score(truth == name, verdicts == name) for name in classes}
    )
    scores = probabilities if classes[2:] else probabilities[:, 1]
    assert found.pairwise_auc == pytest.approx(roc_auc_score(truth, scores, multi_class="ovo"))
    unseen = f1_score(truth[~seen], verdicts[~seen], average="macro")
    assert found.unseen_macro_f1 == pytest.approx(unseen)
