import jax
import jax.numpy as jnp
import numpy as np
import pytest

from qtriage.qlearning import noise, replay, sum_tree

KEY, DRAWS, SLOTS = jnp.uint32(7), 100_000, 300
ERRORS = np.random.default_rng(0).exponential(size=SLOTS).astype(np.float32)

draw = jax.jit(replay.prioritised_steps, static_argnums=2)


def filled(by_rank):
    priorities = replay.initial_priorities(sum_tree.capacity(SLOTS), SLOTS, by_rank)
    return jax.jit(replay.reprioritise)(priorities, np.arange(SLOTS), ERRORS, 0.6, 0.01)


def frequencies(priorities):
    steps, _ = draw(priorities, KEY, DRAWS, SLOTS, SLOTS, 0.4)
    return np.bincount(steps, minlength=SLOTS) / DRAWS


def test_proportional_frequencies_follow_eq5():
    powers = (ERRORS + 0.01) ** 0.6
    assert frequencies(filled(False)) == pytest.approx(powers / powers.sum(), abs=3 / DRAWS)


def test_rank_frequencies_follow_eq5_once_refreshed():
    powers = (1.0 + np.argsort(np.argsort(-ERRORS))) ** -0.6
    assert frequencies(filled(True)) == pytest.approx(1 / SLOTS, abs=3 / DRAWS)
    refreshed = jax.jit(replay.refresh_ranks)(filled(True), 0.6)
    assert frequencies(refreshed) == pytest.approx(powers / powers.sum(), abs=3 / DRAWS)


def test_importance_weights_follow_eq6():
    steps, weights = draw(filled(False), KEY, DRAWS, SLOTS, SLOTS, 0.4)
    expected = (ERRORS[steps] + 0.01) ** (0.6 * -0.4)
    np.testing.assert_allclose(weights, expected / expected.max(), rtol=1e-4)


def test_a_new_transition_gets_the_highest_priority():
    leaves = jax.jit(replay.admit)(filled(False), np.array([5])).tree[0]
    assert leaves[5] == pytest.approx((ERRORS.max() + 0.01) ** 0.6)


def test_only_the_latest_steps_are_replayed():
    prioritised, _ = draw(filled(False), KEY, DRAWS, 1000, SLOTS, 0.4)
    uniform = replay.uniform_steps(KEY, DRAWS, 1000, SLOTS)
    assert set(prioritised.tolist()) == set(uniform.tolist()) == set(range(700, 1000))
    assert np.bincount(uniform)[700:] == pytest.approx(DRAWS / SLOTS, rel=0.25)


def test_an_empty_leaf_is_never_drawn():
    tree = sum_tree.build(jnp.zeros(256).at[jnp.array([17, 40])].set(0.1))
    assert jax.jit(sum_tree.find)(tree, jnp.array([0, 0.49, 0.51, 1.0])).tolist() == [
        17,
        17,
        40,
        40,
    ]


def test_noise_is_standard_normal_and_independent_across_keys():
    first, second = (np.asarray(noise.normal(noise.fold(KEY, n), (DRAWS,))) for n in (0, 1))
    assert (first.mean(), first.std()) == pytest.approx((0, 1), abs=0.01)
    for lag in range(3):
        assert abs(np.corrcoef(first, np.roll(second, lag))[0, 1]) < 0.01
