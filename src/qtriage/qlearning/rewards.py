"""Reward tables: ``table[label, action]`` is what an action earns on a row of that class."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from qtriage.errors import SettingsError

EpisodeEnd = Literal["miss", "minority_miss", "data"]


def hit_or_miss(hit: np.ndarray, miss: np.ndarray) -> np.ndarray:
    """The table of a reward that depends only on the true class and on being right."""
    return np.where(np.eye(len(hit), dtype=bool), hit[:, None], miss[:, None])


def binary(counts: np.ndarray) -> np.ndarray:
    """1 for a hit and 0 for a miss, as in the fusion paper."""
    return np.eye(len(counts))


def eq7(counts: np.ndarray) -> np.ndarray:
    """SINNER's Eq. 7: plus or minus the inverse class count, over the L2 norm of them all."""
    return power(counts, 1.0)


def eq11(counts: np.ndarray) -> np.ndarray:
    """SINNER's Eq. 11 as printed, under which a miss on a common class is still positive."""
    hit = eq7(counts).diagonal()
    return hit_or_miss(_smoothed(hit), _smoothed(-hit))


def eq11_mirrored(counts: np.ndarray) -> np.ndarray:
    """Eq. 11 for a hit, and its negative for a miss."""
    hit = eq11(counts).diagonal()
    return hit_or_miss(hit, -hit)


def _smoothed(reward: np.ndarray) -> np.ndarray:
    """r + 1 - softmax(r), over the classes."""
    return np.asarray(reward + 1 - np.exp(reward) / np.exp(reward).sum())


def power(counts: np.ndarray, exponent: float) -> np.ndarray:
    """Plus or minus ``count ** -exponent``, at unit L2 norm. A class without rows gets 0."""
    hit = np.power(counts, -float(exponent), where=counts > 0, out=np.zeros(len(counts)))
    hit /= np.linalg.norm(hit)
    return hit_or_miss(hit, -hit)


OF_COUNTS = {reward.__name__: reward for reward in (binary, eq7, eq11, eq11_mirrored)}


HARMLESS = ("benign", "goodware", "g", "normal", "clean", "legitimate", "0", "0.0", "false")


def missed_threat(classes: Sequence[str]) -> np.ndarray:
    """1 for a hit and -1 for a miss, but -2 for a threat that is taken to be harmless."""
    harmless = np.array([name.lower() in HARMLESS for name in classes])
    if not harmless.any():
        raise SettingsError(
            f'reward="missed_threat" needs a harmless class, named {", ".join(HARMLESS[:4])} or '
            f"0, but the classes are {list(classes)[:10]}. Rename it, or give costs."
        )
    return np.asarray(2 * np.eye(len(classes)) - 1 - np.outer(~harmless, harmless))


def episode_ends(counts: np.ndarray, rule: EpisodeEnd) -> np.ndarray:
    """``table[label, action]``: whether the episode ends there. The end of the data always does.

    A minority class is one with fewer rows than the mean class.
    """
    fatal = {
        "miss": np.ones(len(counts), bool),
        "minority_miss": counts < counts[counts > 0].mean(),
        "data": np.zeros(len(counts), bool),
    }[rule]
    return hit_or_miss(np.zeros(len(counts), bool), fatal)
