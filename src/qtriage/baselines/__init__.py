"""The systems that SINNER is compared with, as scikit-learn classifiers of call lists."""

from importlib.util import find_spec

from qtriage.errors import SettingsError, how_to_install

if not all(map(find_spec, ("torch", "transformers", "pytorch_tabnet"))):
    raise SettingsError(
        f"The baselines need PyTorch and two libraries on top of it. {how_to_install('baselines')}"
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
