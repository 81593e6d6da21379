import jax
import jax.numpy as jnp
import numpy as np
import pytest

from qtriage.qlearning import exploration, kernels
from qtriage.qlearning.network import Architecture, forward, initial_weights, mean_weights
from qtriage.qlearning.states import EncodedRows, Expansion, SparseShape, states

STATES = np.random.default_rng(0).normal(size=(9, 6)).astype(np.float32)
ARCHITECTURES = [
    Architecture((16, 24)),
    Architecture((24,), True, 5, 8, 8),
    Architecture((24,), True, 5, 8, 3),
]


def weights_of(architecture, noisy=False):
    return initial_weights(architecture, 6, 4, noisy, np.random.default_rng(1))


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_numpy_scores_as_jax_does_and_the_kernels_have_the_true_gradients(architecture):
    def through(product, relu):
        def total(weights):
            outputs = forward(architecture, weights, jnp.asarray(STATES), product, relu)
            return (outputs**2).sum(), outputs

        return jax.jit(jax.grad(total, has_aux=True))(weights_of(architecture))

    gradients, outputs = through(kernels.product, kernels.relu)
    in_numpy = forward(architecture, weights_of(architecture), STATES)
    np.testing.assert_allclose(in_numpy, outputs, atol=1e-6)
    for name, expected in through(jnp.matmul, jax.nn.relu)[0].items():
        np.testing.assert_allclose(gradients[name], expected, atol=1e-5)


@pytest.mark.parametrize("architecture", ARCHITECTURES[1:])
def test_the_dueling_part_is_a_convolution_then_value_plus_centred_advantage(architecture):
    w = weights_of(architecture)
    hidden = np.maximum(STATES @ w["hidden0.weight"] + w["hidden0.bias"], 0)
    kernel, stride = w["conv.weight"].T[:, None], (architecture.conv_stride,)
    conv = np.asarray(jax.lax.conv(hidden[:, None], kernel, stride, "VALID")).transpose(0, 2, 1)
    out = (
        np.maximum(conv + w["conv.bias"], 0).reshape(9, -1) @ w["output.weight"] + w["output.bias"]
    )
    expected = out[:, :1] + out[:, 1:] - out[:, 1:].mean(axis=1, keepdims=True)
    np.testing.assert_allclose(forward(architecture, w, STATES), expected, atol=1e-6)


def test_noisynet_noise_is_factorised_and_differs_by_draw():
    weights = weights_of(ARCHITECTURES[0], noisy=True)
    first, second = (exploration.noisy_weights(jnp.uint32(key), weights) for key in (1, 2))
    assert first.keys() == mean_weights(weights).keys()
    noise = np.asarray(first["hidden1.weight"] - weights["hidden1.weight"])
    assert np.linalg.matrix_rank(noise, tol=1e-4) == 1
    assert not np.allclose(first["hidden1.weight"], second["hidden1.weight"])


def test_epsilon_falls_in_a_line_and_sets_the_share_of_random_actions():
    epsilons = exploration.epsilon_at(jnp.array([0, 0.05, 0.1, 0.9]), 0.2, 0.1)
    assert epsilons.tolist() == pytest.approx([1, 0.6, 0.2, 0.2])
    q_values = jnp.tile(jnp.array([0.0, 0, 1, 0]), (20_000, 1))
    shares = np.bincount(exploration.epsilon_greedy(jnp.uint32(0), q_values, 0.4)) / 20_000
    assert shares == pytest.approx([0.1, 0.1, 0.7, 0.1], abs=0.01)


def test_rows_expand_alike_in_numpy_and_jax():
    dense = np.array([[0.5, 2], [3, 0], [-1, 1]], np.float32)
    rows = EncodedRows(dense, np.array([0, 2, 2, 3]), np.array([0, 2, 1]), np.float32([4, 5, 6]))
    ramp_and_category = [[np.nan, 2], [0.5, 0], [0, 0], [0, 0], [1, 0]]
    expansion = Expansion(np.array([0, 1]), *np.float32(ramp_and_category))
    arguments = rows, np.array([2, 0, 1]), expansion, SparseShape(3, 2)
    expected = [[0, 0, 0, 6, 0], [0.25, 1, 4, 0, 5], [1, 0, 0, 0, 0]]
    assert states(*arguments).tolist() == expected
    assert jax.jit(states, static_argnums=3)(*arguments).tolist() == expected
