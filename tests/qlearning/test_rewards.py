import numpy as np
import pytest

from qtriage.qlearning import rewards

# SINNER's Table 1: the counts of its eight families, and Eq. 7 for each, in three scenarios.
TABLE_1 = [
    ([303, 800, 800, 713, 665, 800, 800, 800], [0.689, 0.261, 0.261, 0.292, 0.314]),
    ([36, 800, 800, 446, 398, 800, 800, 800], [0.987, 0.044, 0.044, 0.079, 0.089]),
    ([36, 800, 800, 179, 131, 800, 800, 800], [0.942, 0.042, 0.042, 0.189, 0.258]),
]
THIRD_SCENARIO = np.array(TABLE_1[2][0])


@pytest.mark.parametrize(("counts", "printed"), TABLE_1)
def test_eq7_gives_table_1(counts, printed):
    table = rewards.eq7(np.array(counts))
    assert table.diagonal()[:5] == pytest.approx(printed, abs=0.001)
    assert table[:5, 7] == pytest.approx(-np.array(printed), abs=0.001)


def test_eq11_gives_the_worked_example():
    hits = rewards.eq11(THIRD_SCENARIO).diagonal()
    assert hits[[0, 1, 3, 4]] == pytest.approx([1.693, 0.941, 1.072, 1.133], abs=0.001)


def test_eq11_as_printed_pays_for_a_miss_and_mirrored_does_not():
    printed, mirrored = rewards.eq11(THIRD_SCENARIO), rewards.eq11_mirrored(THIRD_SCENARIO)
    assert printed[1, 0] == pytest.approx(-0.0424 + 1 - 0.9585 / 6.7816, abs=0.001)
    assert mirrored[1, 0] == -printed[1, 1]
    assert (mirrored.diagonal() == printed.diagonal()).all()


def test_power_reward_follows_the_counts_and_ignores_an_absent_class():
    hits = rewards.power(np.array([400.0, 0, 4]), 0.5).diagonal()
    assert hits[2] / hits[0] == pytest.approx(10)
    assert hits[1] == 0


@pytest.mark.parametrize(
    ("rule", "ends"),
    [("miss", [[0, 1], [1, 0]]), ("minority_miss", [[0, 0], [1, 0]]), ("data", [[0, 0], [0, 0]])],
)
def test_episode_ends(rule, ends):
    assert rewards.episode_ends(np.array([90, 10]), rule).tolist() == ends
