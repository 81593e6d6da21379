"""The systems that SINNER is compared with, as scikit-learn classifiers of call lists."""

from importlib.util import find_spec

from qtriage.errors import SettingsError

if not all(map(find_spec, ("torch", "transformers", "pytorch_tabnet"))):
    raise SettingsError(
        "The baselines need PyTorch and two libraries on top of it. In qtriage's folder, run: "
        'pip install ".[baselines]"'
    )

from qtriage.baselines.recurrent import RecurrentClassifier
from qtriage.baselines.tabnet import TabNetClassifier
from qtriage.baselines.transformer_forest import TOY_TRANSFORMER, TransformerForestClassifier
from qtriage.baselines.weighted_xgboost import WeightedXGBoostClassifier

__all__ = [
    "TOY_TRANSFORMER",
    "RecurrentClassifier",
    "TabNetClassifier",
    "TransformerForestClassifier",
    "WeightedXGBoostClassifier",
]
