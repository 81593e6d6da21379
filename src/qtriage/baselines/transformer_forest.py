"""Random Transformer Forest (RTF): bagging of fine-tuned text transformers."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
import polars as pl
import torch
import transformers
from msgspec import Meta
from sklearn.utils import resample
from torch import Tensor, nn

from qtriage.baselines.base import Baseline, Seed
from qtriage.baselines.training import Schedule, check_device, probabilities, train
from qtriage.baselines.weighting import Weighting
from qtriage.data.examples import Examples
from qtriage.errors import ModelError, SettingsError
from qtriage.qlearning.settings import Count, Positive

TOY_TRANSFORMER = "toy-canine"
"""A tiny CANINE with random weights. It needs no download, and serves quick runs."""

Combination = Literal["mean", "vote"]


@dataclass(repr=False, eq=False, kw_only=True)
class TransformerForestClassifier(Baseline):
    """Copies of a pretrained transformer, each fine-tuned on a stratified bootstrap of the rows.

    A trace is read as text: its calls in lower case, between spaces.

    Parameters
    ----------
    model : str, default "google-bert/bert-base-cased"
        A name on the Hugging Face hub or a folder, with weights in safetensors. No code from it is
        run. ``"toy-canine"`` is a tiny one with random weights, which needs no download.
    members : int, default 2
        How many copies are trained.
    combine : {"mean", "vote"}, default "mean"
        Take the mean of their probabilities, or count their verdicts, where the mean breaks ties.
    weighting : {"balanced", "inverse", "complement"}, default "complement"
        The class weights, as for ``RecurrentClassifier``.
    epochs : int, default 20
        The passes of each member over its rows.
    batch_size : int, default 8
        The rows in one update.
    learning_rate : float, default 2e-05
        The optimiser's step size.
    max_tokens : int, default 512
        Cut each trace after so many of the model's tokens.
    device : str, default "cpu"
        Where PyTorch trains and scores, such as ``"cuda"``.
    n_jobs : int, optional
        How many threads to train and score on: by default one for each core.
    random_state : int, default 0
        The seed of the bootstraps and of training.

    Attributes
    ----------
    classes_ : ndarray
        The sorted labels.

    Examples
    --------
    >>> traces = [["NtOpenFile", "NtWriteFile"], ["socket", "connect", "send"]] * 4
    >>> model = TransformerForestClassifier(model="toy-canine", epochs=1, max_tokens=32)
    >>> model.fit(traces, ["Dropper", "Backdoor"] * 4).predict_proba([["socket"]]).shape
    (1, 2)
    """

    model: str = "google-bert/bert-base-cased"
    members: Count = 2
    combine: Combination = "mean"
    weighting: Weighting = "complement"
    epochs: Count = 20
    batch_size: Count = 8
    learning_rate: Positive = 2e-05
    max_tokens: Annotated[int, Meta(ge=8)] = 512
    device: str = "cpu"
    n_jobs: int | None = None
    random_state: Seed = 0

    def check(self) -> None:
        """Also find the model, so that a study stops at its start and not after hours.

        :meta private:
        """
        super().check()
        check_device(self.device)
        if self.max_tokens > (limit := self._tokenizer().model_max_length):
            raise SettingsError(f"{self.model} reads {limit:,} tokens, so max_tokens is too high.")

    def _learn(self, examples: Examples) -> None:
        self.tokenizer_ = self._tokenizer()
        ids, labels = self._ids(examples.features), examples.labels
        build = partial(self._member, len(examples.classes))
        self.members_ = []
        for seed in np.random.SeedSequence(self.random_state).generate_state(self.members).tolist():
            rows = stratified_bootstrap(labels, seed)
            self.members_.append(train(build, ids[rows], labels[rows], Schedule.of(self), seed))

    def _probabilities(self, features: pl.DataFrame) -> np.ndarray:
        ids, schedule = self._ids(features), Schedule.of(self)
        outputs = [probabilities(member, ids, schedule) for member in self.members_]
        return combined(np.stack(outputs), self.combine)

    def _ids(self, features: pl.DataFrame) -> Tensor:
        # Each call is a token or more, so later calls would be cut in any case.
        texts = features.to_series().list.head(self.max_tokens).list.join(" ").str.to_lowercase()
        cut = {"truncation": True, "padding": "max_length", "max_length": self.max_tokens}
        return torch.tensor(self.tokenizer_(texts.to_list(), **cut)["input_ids"])

    def _tokenizer(self) -> Any:
        if self.model == TOY_TRANSFORMER:
            return transformers.CanineTokenizer()
        return _load(transformers.AutoTokenizer, self.model)

    def _member(self, classes: int) -> nn.Module:
        loader = transformers.AutoModelForSequenceClassification
        if self.model == TOY_TRANSFORMER:
            sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}
            config = transformers.CanineConfig(num_labels=classes, num_hidden_layers=1, **sizes)
            return _Logits(loader.from_config(config), self.tokenizer_.pad_token_id)
        head = {"num_labels": classes, "ignore_mismatched_sizes": True}
        model = _load(loader, self.model, use_safetensors=True, dtype=torch.float32, **head)
        return _Logits(model, self.tokenizer_.pad_token_id)


def stratified_bootstrap(labels: np.ndarray, seed: int) -> np.ndarray:
    """Row numbers drawn with replacement, as many of each class as it has."""
    return np.asarray(resample(np.arange(len(labels)), stratify=labels, random_state=seed))


def combined(outputs: np.ndarray, how: Combination) -> np.ndarray:
    """From (members, rows, classes). In a vote, the mean is added only to break ties."""
    mean: np.ndarray = outputs.mean(axis=0)
    if how == "mean":
        return mean
    votes = np.eye(outputs.shape[2])[outputs.argmax(axis=2)].sum(axis=0)
    return np.asarray((votes + mean) / (len(outputs) + 1))


def _load(loader: Any, model: str, **options: object) -> Any:
    try:
        return loader.from_pretrained(model, trust_remote_code=False, **options)
    except (OSError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(f"The transformer {model!r} cannot be loaded: {cause}") from None


class _Logits(nn.Module):
    def __init__(self, model: nn.Module, padding: int) -> None:
        super().__init__()
        self.model, self.padding = model, padding

    def forward(self, ids: Tensor) -> Tensor:
        with torch.autocast(ids.device.type, torch.bfloat16, enabled=ids.is_cuda):
            outputs = self.model(input_ids=ids, attention_mask=(ids != self.padding).long())
        return outputs.logits.float()
