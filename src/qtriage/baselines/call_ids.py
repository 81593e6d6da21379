"""A baseline whose network reads call ids: from 1 by sorted name, 0 for padding and the unknown."""

from abc import abstractmethod

import numpy as np
import polars as pl
import torch
from torch import Tensor, nn

from qtriage.baselines.base import Baseline
from qtriage.baselines.training import Schedule, check_device, probabilities, train
from qtriage.data.examples import Examples
from qtriage.encoders.calls import CallEncoder


class CallIdBaseline(Baseline):
    max_calls: int
    device: str
    random_state: int

    @abstractmethod
    def _network(self, ids: int, length: int, classes: int) -> nn.Module: ...

    def check(self) -> None:
        super().check()
        check_device(self.device)

    def _learn(self, examples: Examples) -> None:
        calls = examples.features.to_series()
        self.encoder_ = CallEncoder.fit(calls, examples.labels, "ids", self.max_calls).encoder
        ids = self._ids(calls)
        shape = len(self.encoder_.names) + 1, ids.shape[1], len(examples.classes)
        self.network_ = train(
            lambda: self._network(*shape),
            ids,
            examples.labels,
            Schedule.of(self),
            self.random_state,
        )

    def _probabilities(self, features: pl.DataFrame) -> np.ndarray:
        return probabilities(self.network_, self._ids(features.to_series()), Schedule.of(self))

    def _ids(self, calls: pl.Series) -> Tensor:
        ids = self.encoder_.ids(self.encoder_.traces(calls))
        return torch.from_numpy(np.ascontiguousarray(ids.T, np.int32))
