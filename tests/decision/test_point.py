from qtriage.decision.point import cost_rewards


def test_costs_are_keyed_by_true_then_predicted_class():
    costs = {"Ransomware": {"benign": 9}, "forgotten": {"benign": 5}}
    assert cost_rewards(costs, ["benign", "ransomware"]).tolist() == [[0, -1], [-9, 0]]
