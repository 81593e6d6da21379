import jax
import numpy as np
import pytest
from msgspec.structs import replace

from qtriage.errors import SettingsError
from qtriage.qlearning import engine, loop, rewards
from qtriage.qlearning.network import forward, mean_weights
from qtriage.qlearning.order import row_order
from qtriage.qlearning.settings import Settings
from qtriage.qlearning.stages import Stage
from qtriage.qlearning.states import EncodedRows

# Three states. The last is ambiguous, so its Q-values are true expectations.
STATES = np.eye(3, dtype=np.float32)
COUNTS = np.array([[1000, 0], [0, 400], [450, 150]])
REWARDS = np.array([[1.0, -0.5], [-1.0, 0.7]])
CELLS = np.repeat(np.arange(6), COUNTS.ravel())
PROBLEM = engine.Problem(
    EncodedRows.of_dense(STATES[CELLS // 2]), CELLS % 2, REWARDS, np.ones(len(CELLS))
)
SETTINGS = Settings(
    hidden=(32,), discount=0.6, steps=8000, target_period=100, learning_rate=5e-3, schedule="linear"
)
SHORT = replace(SETTINGS, steps=300)
needs_gpu = pytest.mark.skipif(jax.default_backend() != "gpu", reason="needs a GPU")


def fixed_point(settings):
    """Q(s, a) = E[r + discount * (1 - ended) * V], where V is the mean of max Q over the rows."""
    label_given_state = COUNTS / COUNTS.sum(axis=1, keepdims=True)
    ended = rewards.episode_ends(COUNTS.sum(axis=0), settings.episode_end)
    goes_on, q = ~ended * (1 - 1 / COUNTS.sum()), np.zeros((3, 2))
    for _ in range(200):
        value = q.max(axis=1) @ COUNTS.sum(axis=1) / COUNTS.sum()
        q = label_given_state @ (REWARDS + settings.discount * goes_on * value)
    return q


def learnt(settings, seed=0, **options):
    weights = engine.train(PROBLEM, settings, seed, **options).weights
    return forward(settings.architecture, mean_weights(weights), STATES)


@pytest.mark.parametrize(
    "switches",
    [
        {"feedback": "all"},
        {"feedback": "all", "episode_end": "data"},
        {"feedback": "all", "double": True, "dueling": True, "replay": "proportional"},
        {"epsilon_final": 0.8},
        {"epsilon_final": 0.8, "episode_end": "minority_miss", "target_period": 10},
        {"epsilon_final": 0.8, "double": True, "replay": "proportional", "priority_beta": 1.0},
        {"epsilon_final": 0.8, "replay": "rank", "priority_beta": 1.0, "buffer_size": 4000},
        {"epsilon_final": 0.8, "train_freq": 8, "gradient_steps": 4, "max_grad_norm": 10.0},
        {"exploration": "noisy", "learning_starts": 4000},
    ],
    ids=str,
)
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_q_values_reach_the_analytic_fixed_point(switches, device):
    settings = replace(SETTINGS, device=device, **switches)
    np.testing.assert_allclose(learnt(settings), fixed_point(settings), atol=0.09)


def test_only_the_chosen_action_is_learnt_from():
    greedy = replace(SHORT, steps=2000, discount=0.0, epsilon_final=0.0, epsilon_fraction=0.0)
    error = np.abs(learnt(greedy) - fixed_point(greedy))
    assert error[0, 0] < 0.05
    assert error.max() > 0.2
    assert np.abs(learnt(replace(greedy, feedback="all")) - fixed_point(greedy)).max() < 0.05


def test_nothing_is_learnt_during_the_warm_up():
    idle = replace(SHORT, learning_starts=300)
    assert (learnt(idle) == learnt(replace(idle, steps=1))).all()


@pytest.mark.parametrize(
    "change",
    [
        {"double": True},
        {"loss": "huber"},
        {"max_grad_norm": 0.01},
        {"buffer_size": 50},
        {"target_period": 70},
        {"gradient_steps": 2},
        {"epsilon_steps": 200},
        {"weight_decay": 0.1},
        {"l1_decay": 0.1},
        {"dropout": 0.2},
        {"input_dropout": 0.2},
    ],
    ids=str,
)
def test_each_switch_has_an_effect(change):
    base = replace(SHORT, target_period=50, learning_rate=0.1)
    assert (learnt(base) != learnt(replace(base, **change))).any()


def test_l1_decay_makes_the_first_layer_ignore_columns_of_noise():
    cells = np.random.default_rng(0).normal(size=(2000, 8))
    labels = (cells[:, 0] > 0).astype(int)
    problem = engine.Problem(EncodedRows.of_dense(cells), labels, REWARDS, np.ones(len(labels)))

    def share_of_noise(l1_decay):
        settings = replace(SHORT, steps=1500, feedback="all", discount=0.0, l1_decay=l1_decay)
        sizes = np.abs(engine.train(problem, settings, 0).weights["hidden0.weight"])
        return sizes[1:].sum() / sizes.sum()

    assert share_of_noise(0.3) < share_of_noise(0.0) / 2


def test_the_seed_fixes_the_result_however_the_run_is_cut_into_blocks(monkeypatch):
    whole = learnt(SHORT)
    assert (whole != learnt(SHORT, seed=1)).any()
    monkeypatch.setattr(engine, "BLOCK_SECONDS", 1e-9)
    reported = []
    assert (whole == learnt(SHORT, progress=lambda done, _: reported.append(done))).all()
    assert reported == list(range(1, 301))


def test_rates_and_step_counts_share_a_compilation(caplog):
    learnt(SHORT)
    with jax.log_compiles():
        learnt(replace(SHORT, steps=500, discount=0.9, learning_rate=0.01, buffer_size=99))
        assert loop.run_rounds.__name__ not in caplog.text
        learnt(replace(SHORT, batch_size=37))
        assert loop.run_rounds.__name__ in caplog.text


def test_a_stage_goes_on_from_the_last_and_leaves_it_unchanged():
    first = engine.train(PROBLEM, SHORT, 0, stage=Stage(0, 2))
    runs = [engine.train(PROBLEM, SHORT, 0, stage=Stage(1, 2), start=first) for _ in range(2)]
    assert (runs[0].weights["output.weight"] == runs[1].weights["output.weight"]).all()
    assert (first.optimiser[0], runs[0].optimiser[0]) == (300, 600)


def test_divergence_is_an_error():
    with pytest.raises(SettingsError, match="diverged"):
        learnt(replace(SHORT, learning_rate=1e9, weight_decay=1e9))


def test_each_pass_meets_the_rows_by_their_weights_in_a_new_order():
    first, second = row_order(np.ones(50), 100, np.random.default_rng(0)).reshape(2, 50).tolist()
    assert sorted(first) == sorted(second) == list(range(50))
    assert first != second
    weighted = row_order(np.array([0, 1, 3.0, 0]), 400, np.random.default_rng(0))
    assert np.bincount(weighted, minlength=4).tolist() == [0, 100, 300, 0]


@needs_gpu
def test_a_gpu_learns_what_the_cpu_learns():
    every_action = replace(SHORT, feedback="all", steps=50)
    on_gpu = learnt(replace(every_action, device="cuda"))
    np.testing.assert_allclose(on_gpu, learnt(every_action), atol=1e-4)


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="this machine has an accelerator")
def test_a_missing_gpu_is_an_error():
    with pytest.raises(SettingsError, match="cuda extra"):
        learnt(replace(SHORT, device="cuda"))
