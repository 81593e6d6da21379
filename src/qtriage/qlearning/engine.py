"""Arrays in, weights out: sets up the compiled loop and runs it in blocks."""

import time
from collections.abc import Callable, Collection
from typing import NamedTuple

import jax
import numpy as np
import optax
from msgspec.structs import replace

from qtriage import cores
from qtriage.errors import SettingsError
from qtriage.qlearning import replay, sum_tree
from qtriage.qlearning.devices import find_device, full_precision
from qtriage.qlearning.lookup import with_lookup
from qtriage.qlearning.loop import (
    Agent,
    Environment,
    Rates,
    Structure,
    Target,
    compiled_rounds,
)
from qtriage.qlearning.network import Weights, initial_weights
from qtriage.qlearning.order import row_order
from qtriage.qlearning.padding import LEAST_ROWS, padded, padded_rows, padded_size
from qtriage.qlearning.rewards import episode_ends
from qtriage.qlearning.settings import Settings
from qtriage.qlearning.stages import WHOLE, Parameters, Stage
from qtriage.qlearning.states import EncodedRows, Expansion, SparseShape

BLOCK_SECONDS = 0.25
"""Python regains control about this often, to show progress and to hear Ctrl-C."""
_SMALL_UPDATE = 4_000_000
"""Weights times rows."""


class Problem(NamedTuple):
    rows: EncodedRows
    labels: np.ndarray
    rewards: np.ndarray
    """``rewards[label, action]``."""
    weights: np.ndarray
    """How often each row is met, relative to the others."""
    expansion: Expansion | None = None
    sparse_width: int = 0

    @property
    def inputs(self) -> int:
        dense = self.rows.dense.shape[1] if self.expansion is None else len(self.expansion.source)
        return int(dense + self.sparse_width)


def train(
    problem: Problem,
    settings: Settings,
    seed: int,
    *,
    stage: Stage = WHOLE,
    part: range | None = None,
    start: Parameters | None = None,
    progress: Callable[[int, int], None] | None = None,
    marks: Collection[int] = (),
    at_mark: Callable[[int, Weights], None] | None = None,
) -> Parameters:
    """Train for ``settings.steps`` steps or a `part` of them, from fresh weights or `start`.

    After each step in `marks`, `at_mark` gets that step and the weights.
    """
    part, whole = part or range(settings.steps), settings
    rng = np.random.default_rng([seed, stage.number, part.start])
    rates = _rates(settings, stage, part, _buffer_size(problem, replace(settings, steps=len(part))))
    settings = replace(settings, steps=len(part))
    structure = _structure(problem, settings)
    environment = _environment(problem, settings, whole, rng)
    agent = _agent(problem, settings, len(environment.order), rng, start)
    target = _target(settings, environment, agent)
    size = sum(weight.size for weight in agent.weights.values())
    is_small = size * settings.batch_size < _SMALL_UPDATE
    run_rounds = compiled_rounds(is_small)
    device = find_device(settings.device, 1 if is_small else cores.limit())
    arguments = rates, environment, agent, target
    rates, environment, agent, target = jax.device_put(arguments, device)

    rounds = -(-settings.steps // structure.train_freq)
    marked = {-((part.start - mark) // structure.train_freq): mark for mark in marks}
    done, block = 0, 1
    while done < rounds:
        stop = min(done + block, rounds, *(mark for mark in marked if mark > done))
        began = time.perf_counter()
        with full_precision(settings.device):
            state = run_rounds(structure, rates, environment, agent, target, done, stop)
        agent, target = jax.block_until_ready(state)
        fitting = (stop - done) * BLOCK_SECONDS / (time.perf_counter() - began)
        done, block = stop, max(1, int(min(16 * block, fitting)))
        if at_mark and done in marked:
            at_mark(marked[done], jax.tree.map(np.array, agent.weights))
        if progress:
            progress(part.start + done * len(part) // rounds, whole.steps)

    weights, optimiser = jax.tree.map(np.array, (agent.weights, agent.optimiser))
    if not all(np.isfinite(value).all() for value in weights.values()):
        raise SettingsError("Training diverged. Lower learning_rate, or set max_grad_norm.")
    return Parameters(weights, jax.tree.leaves(optimiser))


def _structure(problem: Problem, settings: Settings) -> Structure:
    chosen = settings.feedback == "chosen"
    longest = int(np.diff(problem.rows.starts).max())
    return Structure(
        architecture=settings.architecture,
        sparse=SparseShape(problem.sparse_width, padded_size(longest, 64)),
        chosen=chosen,
        loss=settings.loss,
        double=settings.double,
        batch_size=settings.batch_size,
        train_freq=settings.train_freq if chosen else 1,
        clip=settings.max_grad_norm is not None,
        l1=settings.l1_decay > 0,
        dropout=(settings.input_dropout > 0, settings.dropout > 0),
    )


def _buffer_size(problem: Problem, settings: Settings) -> int:
    """With feedback from all actions, the buffer is full from the start."""
    if settings.feedback == "chosen":
        return max(settings.buffer_size, settings.train_freq)
    if settings.replay == "uniform":
        return settings.steps * settings.batch_size
    return len(problem.labels)


def _rows_shown(problem: Problem, settings: Settings) -> int:
    if settings.feedback == "chosen":
        return settings.steps + settings.train_freq + 1
    return _buffer_size(problem, settings) + 1


def _environment(
    problem: Problem, settings: Settings, whole: Settings, rng: np.random.Generator
) -> Environment:
    """Padded as for the `whole` run, so that its parts share a compilation."""
    order_size = padded_size(_rows_shown(problem, whole), 2**17)
    counts = np.bincount(problem.labels, problem.weights, len(problem.rewards))
    weights = problem.weights * counts[problem.labels] ** -settings.balance
    expansion, lookup = with_lookup(problem.expansion, problem.inputs)
    return Environment(
        rows=padded_rows(problem.rows),
        expansion=expansion,
        lookup=lookup,
        labels=padded(problem.labels.astype(np.int32), LEAST_ROWS),
        n_rows=np.int32(len(problem.labels)),
        order=padded(row_order(weights, _rows_shown(problem, settings), rng), order_size),
        rewards=problem.rewards.astype(np.float32),
        ends=episode_ends(counts, settings.episode_end),
        key=rng.integers(2**32, dtype=np.uint32),
    )


def _rates(settings: Settings, stage: Stage, part: range, buffer_size: int) -> Rates:
    total = settings.steps * stage.total
    noisy = settings.exploration == "noisy"
    fraction = settings.epsilon_steps / total if settings.epsilon_steps else None
    special = {
        "decay": settings.schedule == "linear",
        "max_grad_norm": settings.max_grad_norm or 0.0,
        "epsilon_final": 0.0 if noisy else settings.epsilon_final,
        "epsilon_fraction": 0.0 if noisy else fraction or settings.epsilon_fraction,
        "progress_start": stage.number / stage.total + part.start / total,
        "progress_per_step": 1 / total,
        "buffer_size": buffer_size,
    }
    whole = {"target_period", "learning_starts", "buffer_size", "gradient_steps"}
    return Rates._make(
        (np.int32 if name in whole else np.float32)(
            special[name] if name in special else getattr(settings, name)
        )
        for name in Rates._fields
    )


def _agent(
    problem: Problem,
    settings: Settings,
    steps: int,
    rng: np.random.Generator,
    start: Parameters | None,
) -> Agent:
    if start is None:
        sizes = (problem.inputs, len(problem.rewards))
        noisy = settings.exploration == "noisy"
        weights = initial_weights(settings.architecture, *sizes, noisy, rng)
    else:
        weights = {name: value.copy() for name, value in start.weights.items()}
    # Adam starts from zeros. Made in NumPy, they spare JAX a compilation for each shape.
    zeros = jax.tree.map(np.zeros_like, weights)
    fresh, layout = jax.tree.flatten(optax.ScaleByAdamState(np.int32(0), zeros, zeros))
    moments = start.optimiser if start else fresh

    chosen, size = settings.feedback == "chosen", _buffer_size(problem, settings)
    priorities = None
    if settings.replay != "uniform":
        filled, by_rank = 0 if chosen else size, settings.replay == "rank"
        priorities = replay.initial_priorities(sum_tree.capacity(size), filled, by_rank)
    actions = np.zeros(steps, np.int32) if chosen else None
    return Agent(weights, jax.tree.unflatten(layout, map(np.copy, moments)), actions, priorities)


def _target(settings: Settings, environment: Environment, agent: Agent) -> Target:
    """Room for the target network, which the first round fills."""
    if not settings.discount:
        return None
    # Caching costs one forward pass over the rows for each copy, in place of one for each batch.
    updates = settings.target_period * settings.gradient_steps / settings.train_freq
    if settings.exploration != "noisy" and int(environment.n_rows) < updates * settings.batch_size:
        return np.zeros((len(environment.labels), len(environment.rewards)), np.float32)
    return {name: np.zeros_like(value) for name, value in agent.weights.items()}
