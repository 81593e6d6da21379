import jax.numpy as jnp
import pytest

from qtriage.qlearning import targets


def test_double_target_values_the_online_networks_choice():
    target_q, online_q = jnp.array([[1.0, 5.0, 2.0]]), jnp.array([[0.0, 1.0, 9.0]])
    assert targets.next_value(target_q).tolist() == [5]
    assert targets.next_value(target_q, online_q).tolist() == [2]


def test_an_ended_episode_has_no_future():
    rewards, ended = jnp.array([[1.0, -1.0]]), jnp.array([[False, True]])
    assert targets.td_targets(rewards, ended, 0.5, jnp.array([4.0])).tolist() == [[3, -1]]


def test_huber_loss_is_linear_past_one():
    errors = jnp.array([0.5, -3.0])
    assert targets.td_loss(errors, "squared").tolist() == pytest.approx([0.25, 9])
    assert targets.td_loss(errors, "huber").tolist() == pytest.approx([0.125, 2.5])
