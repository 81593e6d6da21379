"""Updates a second in the papers' loop, beside stable-baselines3; and the cost of PER."""

import gymnasium
import numpy as np
from msgspec.structs import replace
from stable_baselines3 import DQN

from benchmarks.measuring import median_seconds, result
from qtriage.models.dqn.settings import resolve
from qtriage.qlearning.engine import Problem, train
from qtriage.qlearning.settings import Settings
from qtriage.qlearning.states import EncodedRows

ROWS = 20_000
SHAPES = [((25, 64, 64, 5), 64, 30), ((103, 128, 128, 2), 64, 12), ((100, 512, 512, 8), 128, 3)]


class Classification(gymnasium.Env):
    """Reward 1 or 0; the episode ends with the data."""

    def __init__(self, problem: Problem):
        self.states, self.labels, self.row = problem.rows.dense, problem.labels, 0
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, self.states.shape[1:])
        self.action_space = gymnasium.spaces.Discrete(len(problem.rewards))

    def reset(self, *, seed=None, options=None):
        self.row = 0
        return self.states[0], {}

    def step(self, action):
        reward = float(action == self.labels[self.row])
        self.row += 1
        return self.states[self.row % ROWS], reward, self.row == ROWS, False, {}


def random_problem(inputs: int, classes: int) -> Problem:
    rng = np.random.default_rng(0)
    states = rng.normal(size=(ROWS, inputs)).astype(np.float32)
    labels = (states @ rng.normal(size=(inputs, classes))).argmax(axis=1)
    return Problem(EncodedRows.of_dense(states), labels, np.eye(classes), np.ones(ROWS))


def against_peer(shape: tuple[int, ...], batch: int, target: float, quick: bool) -> dict:
    inputs, *hidden, classes = shape
    problem = random_problem(inputs, classes)
    peer_steps = 100 if quick else 1000
    settings = Settings(
        steps=int(peer_steps * target),
        batch_size=batch,
        hidden=tuple(hidden),
        loss="huber",
        discount=0.99,
        episode_end="data",
        learning_rate=1e-4,
        max_grad_norm=10,
        epsilon_final=0.05,
    )
    peer = DQN(
        "MlpPolicy",
        Classification(problem),
        learning_rate=settings.learning_rate,
        buffer_size=settings.buffer_size,
        learning_starts=0,
        batch_size=batch,
        train_freq=1,
        target_update_interval=settings.target_period,
        policy_kwargs={"net_arch": hidden},
        device="cpu",
    )
    train(problem, settings, 0), peer.learn(20)
    ours, theirs = median_seconds(
        lambda: train(problem, settings, 0), lambda: peer.learn(peer_steps)
    )
    case = f"{'-'.join(map(str, shape))}, batch {batch}"
    rates = settings.steps / ours, peer_steps / theirs
    return result("engine", case, *rates, "updates/s", f"{target} times")


def prioritised(quick: bool) -> dict:
    """Many short turns, since the difference is smaller than the noise of one."""
    problem, updates = random_problem(100, 8), 50 if quick else 300
    uniform = replace(resolve({}, "sinner"), steps=updates)
    per = replace(uniform, replay="proportional")
    calls = [lambda settings=settings: train(problem, settings, 0) for settings in (per, uniform)]
    median_seconds(*calls, runs=1)
    rates = (updates / seconds for seconds in median_seconds(*calls, runs=15))
    return result("engine", "SINNER: PER beside uniform replay", *rates, "updates/s", "0.91 times")


def run(quick: bool) -> list[dict]:
    return [*(against_peer(*shape, quick) for shape in SHAPES), prioritised(quick)]
