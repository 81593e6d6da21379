import numpy as np
import pytest


@pytest.fixture(autouse=True)
def one_thread():
    """Tiny networks gain nothing from threads, and lose much when the cores are busy."""
    import torch

    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def task():
    """Training and test traces of the same calls, whose order alone tells the class."""
    rng = np.random.default_rng(0)
    labels = rng.choice(["dropper", "worm"], 300, p=[0.75, 0.25])
    starts = {"dropper": ["read", "write"], "worm": ["write", "read"]}
    noise = ["open", "close", "send", "sleep"]
    traces = [
        starts[label] + rng.permutation(noise)[: rng.integers(3)].tolist() for label in labels
    ]
    return traces[:200], labels[:200], traces[200:], labels[200:]
