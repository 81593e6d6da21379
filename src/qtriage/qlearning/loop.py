"""The training loop: acting, replay and the update, as one compiled program.

A round takes `train_freq` steps through the rows and then makes `gradient_steps` updates. With
feedback from all actions there is nothing to try out, so a round is a single update.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax

from qtriage.qlearning import exploration, noise, replay, targets
from qtriage.qlearning.kernels import product, relu
from qtriage.qlearning.lookup import Lookup
from qtriage.qlearning.network import Architecture, Array, Weights, forward
from qtriage.qlearning.padding import LEAST_ROWS
from qtriage.qlearning.states import EncodedRows, Expansion, SparseShape, states

CACHE_BATCH = LEAST_ROWS
"""Rows in one forward pass while the target network's Q-values are cached."""

# Each use of randomness has a stream of its own.
_ACT, _ACT_NOISE, _REPLAY, _ONLINE_NOISE, _TARGET_NOISE, _DROPOUT = range(6)


class Structure(NamedTuple):
    """What the compiled program depends on. Everything else is an argument."""

    architecture: Architecture
    sparse: SparseShape
    chosen: bool
    loss: str
    double: bool
    batch_size: int
    train_freq: int
    clip: bool
    l1: bool
    dropout: tuple[bool, bool]


class Rates(NamedTuple):
    """Scalars that can change without a new compilation."""

    learning_rate: jax.Array
    decay: jax.Array
    """1 where the learning rate rises briefly and then falls to 0; 0 where it is constant."""
    adam_b2: jax.Array
    weight_decay: jax.Array
    l1_decay: jax.Array
    max_grad_norm: jax.Array
    input_dropout: jax.Array
    dropout: jax.Array
    label_smoothing: jax.Array
    discount: jax.Array
    epsilon_final: jax.Array
    epsilon_fraction: jax.Array
    priority_exponent: jax.Array
    priority_offset: jax.Array
    priority_beta: jax.Array
    progress_start: jax.Array
    progress_per_step: jax.Array
    target_period: jax.Array
    learning_starts: jax.Array
    buffer_size: jax.Array
    gradient_steps: jax.Array


class Environment(NamedTuple):
    """The classification task as a decision process: step ``t`` shows the row ``order[t]``."""

    rows: EncodedRows
    expansion: Expansion | None
    lookup: Lookup | None
    labels: Array
    n_rows: Array
    order: Array
    rewards: Array
    ends: Array
    key: Array


class Agent(NamedTuple):
    weights: Weights
    optimiser: optax.OptState
    actions: Array | None
    """The action that was taken at each step."""
    priorities: replay.Priorities | None


Target = Weights | Array | None
"""The target network: its weights, or its Q-values for every row. None without a discount."""


class _Loop(NamedTuple):
    structure: Structure
    rates: Rates
    environment: Environment

    def key(self, stream: int, count: jax.Array) -> jax.Array:
        return noise.fold(noise.fold(self.environment.key, stream), count)

    def progress(self, step: jax.Array) -> jax.Array:
        return self.rates.progress_start + step * self.rates.progress_per_step

    def outputs(self, weights: Weights, rows: jax.Array, key: jax.Array | None = None) -> jax.Array:
        """The network's outputs for some row numbers, with dropout if a key is given."""
        environment, width = self.environment, len(weights["hidden0.weight"])

        def kept(depth: int, groups: Array) -> jax.Array | None:
            """What dropout multiplies a layer's inputs by."""
            if key is None or not self.structure.dropout[depth > 0]:
                return None
            rate = self.rates.dropout if depth else self.rates.input_dropout
            stride = len(groups) if depth else width
            draws = noise.uniform_in_groups(noise.fold(key, depth), len(rows), groups, stride)
            return jnp.where(draws >= rate, 1 / (1 - rate), 0)

        def dropout(depth: int, values: jax.Array) -> jax.Array:
            groups = jnp.arange(values.shape[1])
            if not depth and environment.expansion is not None:
                # A column's inputs go together: two steps fence in a value only as a pair.
                source = environment.expansion.source
                groups = jnp.concatenate([source, groups[len(source) :]])
            scales = kept(depth, groups)
            return values if scales is None else values * scales

        if lookup := environment.lookup:
            dense = environment.rows.dense[rows]
            weights = lookup.weights_for(weights, dense, kept(0, lookup.columns))
        inputs = states(environment.rows, rows, environment.expansion, self.structure.sparse)
        architecture = self.structure.architecture
        return jnp.asarray(forward(architecture, weights, inputs, product, relu, dropout))

    def act(self, agent: Agent, step: jax.Array) -> Agent:
        """Classify the next rows, and put those transitions in the buffer."""
        rates, steps = self.rates, step + jnp.arange(self.structure.train_freq)
        weights = exploration.noisy_weights(self.key(_ACT_NOISE, step), agent.weights)
        q_values = self.outputs(weights, self.environment.order[steps])
        epsilon = exploration.epsilon_at(
            self.progress(steps), rates.epsilon_final, rates.epsilon_fraction
        )
        epsilon = jnp.where(steps < rates.learning_starts, 1, epsilon)
        chosen = exploration.epsilon_greedy(self.key(_ACT, step), q_values, epsilon)
        assert agent.actions is not None
        agent = agent._replace(actions=jax.lax.dynamic_update_slice(agent.actions, chosen, (step,)))
        if agent.priorities is None:
            return agent
        return agent._replace(priorities=replay.admit(agent.priorities, steps % rates.buffer_size))

    def sample(
        self, agent: Agent, step: jax.Array, count: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        """The steps to replay, and the importance weight of each."""
        batch, size = self.structure.batch_size, self.rates.buffer_size
        key, stored = self.key(_REPLAY, count), step if self.structure.chosen else size
        if agent.priorities is not None:
            beta = self.rates.priority_beta + (1 - self.rates.priority_beta) * self.progress(step)
            return replay.prioritised_steps(agent.priorities, key, batch, stored, size, beta)
        if self.structure.chosen:
            return replay.uniform_steps(key, batch, stored, size), jnp.ones(batch)
        # The order is shuffled, so reading on is uniform replay without replacement.
        return (count * batch + jnp.arange(batch)) % size, jnp.ones(batch)

    def targets(
        self, online: Weights, target: Target, steps: jax.Array, count: jax.Array
    ) -> jax.Array:
        """What every action on the rows of these steps is worth."""
        environment = self.environment
        labels = environment.labels[environment.order[steps]]
        if target is None:
            return jnp.asarray(environment.rewards[labels])
        following = environment.order[steps + 1]
        if isinstance(target, jax.Array):
            target_q = target[following]
        else:
            noisy = exploration.noisy_weights(self.key(_TARGET_NOISE, count), target)
            target_q = self.outputs(noisy, following)
        online_q = self.outputs(online, following) if self.structure.double else None
        ended = environment.ends[labels] | ((steps + 1) % environment.n_rows == 0)[:, None]
        value = targets.next_value(target_q, online_q)
        return targets.td_targets(environment.rewards[labels], ended, self.rates.discount, value)

    def update(self, agent: Agent, target: Target, step: jax.Array, count: jax.Array) -> Agent:
        """Replay one batch and take one gradient step. `count` numbers the updates."""
        structure, rates = self.structure, self.rates
        steps, importance = self.sample(agent, step, count)
        rows = self.environment.order[steps]

        def loss(weights: Weights) -> tuple[jax.Array, jax.Array]:
            online = exploration.noisy_weights(self.key(_ONLINE_NOISE, count), weights)
            outputs = self.outputs(online, rows, self.key(_DROPOUT, count))
            actions = jnp.arange(outputs.shape[1])
            if structure.loss == "cross_entropy":
                outcome = actions == self.environment.labels[rows][:, None]
                outcome = optax.smooth_labels(outcome.astype(jnp.float32), rates.label_smoothing)
                errors = optax.softmax_cross_entropy(outputs, outcome)
                return (importance * errors).mean(), errors
            goals = jax.lax.stop_gradient(self.targets(online, target, steps, count))
            errors = outputs - goals
            if agent.actions is not None:
                taken = actions == agent.actions[steps][:, None]
                errors = jnp.where(taken, errors, 0).sum(axis=1, keepdims=True)
            losses = targets.td_loss(errors, structure.loss).mean(axis=1)
            return (importance * losses).mean(), jnp.abs(errors).mean(axis=1)

        gradients, errors = jax.grad(loss, has_aux=True)(agent.weights)
        agent = self.descend(agent, gradients, self.progress(step))
        if agent.priorities is None:
            return agent
        priorities = replay.reprioritise(
            agent.priorities,
            steps % rates.buffer_size,
            errors,
            rates.priority_exponent,
            rates.priority_offset,
        )
        return agent._replace(priorities=priorities)

    def descend(self, agent: Agent, gradients: Weights, progress: jax.Array) -> Agent:
        """Adam, with decoupled weight decay, and L1 decay of the first layer."""
        rates = self.rates
        if self.structure.clip:
            norm = jnp.sqrt(sum(jnp.vdot(leaf, leaf) for leaf in gradients.values()))
            shrink = jnp.minimum(1, rates.max_grad_norm / norm)
            gradients = optax.tree.scale(shrink, gradients)
        adam = optax.scale_by_adam(b2=rates.adam_b2)
        directions, optimiser = adam.update(gradients, agent.optimiser)
        triangle = jnp.clip(jnp.minimum(progress / 0.05, (1 - progress) / 0.95), 0.01, 1)
        rate = rates.learning_rate * jnp.where(rates.decay, triangle, 1)
        weights = jax.tree.map(
            lambda weight, direction: weight - rate * (direction + rates.weight_decay * weight),
            agent.weights,
            directions,
        )
        if self.structure.l1:
            # A unit comes to read few columns, as a tree's branch does.
            first, pull = weights["hidden0.weight"], rate * rates.l1_decay
            weights["hidden0.weight"] = first - jnp.clip(first, -pull, pull)
        return agent._replace(weights=weights, optimiser=optimiser)

    def copy(self, agent: Agent, target: Target) -> tuple[Agent, Target]:
        """Copy the online network to the target network, and refresh the replay's ranks."""
        if agent.priorities is not None:
            ranked = replay.refresh_ranks(agent.priorities, self.rates.priority_exponent)
            agent = agent._replace(priorities=ranked)
        if not isinstance(target, jax.Array):
            return agent, None if target is None else agent.weights

        def fill(number: jax.Array, table: jax.Array) -> jax.Array:
            first = number * CACHE_BATCH
            q_values = self.outputs(agent.weights, first + jnp.arange(CACHE_BATCH))
            return jax.lax.dynamic_update_slice(table, q_values, (first, 0))

        batches = -(-self.environment.n_rows // CACHE_BATCH)
        return agent, jax.lax.fori_loop(0, batches, fill, target)

    def round(self, target: Target, number: jax.Array, agent: Agent) -> Agent:
        if not self.structure.chosen:
            return self.update(agent, target, number + 1, number)
        rates, freq = self.rates, self.structure.train_freq
        agent = self.act(agent, number * freq)
        step = (number + 1) * freq
        first = number * rates.gradient_steps
        last = first + jnp.where(step > rates.learning_starts, rates.gradient_steps, 0)
        learnt: Agent = jax.lax.fori_loop(
            first, last, lambda count, agent: self.update(agent, target, step, count), agent
        )
        return learnt


@cache
def compiled_rounds(small: bool) -> Callable[..., tuple[Agent, Target]]:
    """For a `small` update, handing half of an operation to another core takes longer than it."""
    # The width holds only where the processor has it.
    options: dict[str, int | str] = {"xla_cpu_prefer_vector_width": 512}
    if small:
        options["xla_disable_hlo_passes"] = "cpu-parallel-task-assigner"
    return jax.jit(
        run_rounds,
        static_argnames="structure",
        donate_argnames=("agent", "target"),
        compiler_options=options,
    )


def run_rounds(
    structure: Structure,
    rates: Rates,
    environment: Environment,
    agent: Agent,
    target: Target,
    first: int,
    stop: int,
) -> tuple[Agent, Target]:
    """Run the rounds from `first` up to `stop`. How a run is cut into calls changes no result."""
    loop = _Loop(structure, rates, environment)
    freq, period = structure.train_freq, rates.target_period
    State = tuple[jax.Array, Agent, Target]

    def until_next_copy(state: State) -> State:
        number, agent, target = state
        copies = (number + 1) * freq // period
        due = (copies > number * freq // period) | (number == 0)
        agent, target = jax.lax.cond(due, loop.copy, lambda *same: same, agent, target)
        end = jnp.minimum(((copies + 1) * period - 1) // freq, stop)
        return end, jax.lax.fori_loop(number, end, partial(loop.round, target), agent), target

    start = (jnp.int32(first), agent, target)
    return jax.lax.while_loop(lambda state: state[0] < stop, until_next_copy, start)[1:]
