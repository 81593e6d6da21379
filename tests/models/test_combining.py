"""The vote, the reward and the comparison, on votes that are made up here."""

import numpy as np
import polars as pl
import pytest

from qtriage.data.examples import Examples
from qtriage.decision.class_weights import decide
from qtriage.decision.scores import HeldOut
from qtriage.models.cross_fit import fold_numbers
from qtriage.models.fusion.comparing import COMBINER, VOTE, compare
from qtriage.models.fusion.voting import voting_weights

LABELS = np.repeat([0, 1, 2], [1000, 1000, 4])


def examples_of(labels):
    features = pl.DataFrame({"x": np.zeros(len(labels))})
    return Examples(features, {}, labels, ["a", "b", "rare"], np.ones(len(labels)))


def decided(probabilities, examples, exponent):
    return decide(HeldOut.of(examples, probabilities), examples.counts, exponent)


def deciding(wrong_rows, instead=1):
    verdicts = LABELS.copy()
    verdicts[wrong_rows] = instead
    return decided(np.eye(3)[verdicts], examples_of(LABELS), 0.0)


def kept_of(decisions):
    kept, _, why = compare(decisions, examples_of(LABELS))
    return kept, why


def test_a_clear_lead_is_kept():
    kept, why = kept_of(
        {VOTE: deciding(slice(200)), COMBINER: deciding(slice(150)), "trees": deciding(slice(9))}
    )
    assert kept == "trees"
    assert why.startswith("Kept the member trees alone: nothing scored higher.")


def test_a_lead_within_noise_leaves_the_vote():
    kept, why = kept_of(
        {VOTE: deciding(slice(50)), COMBINER: deciding(slice(50, 98)), "trees": deciding(slice(90))}
    )
    assert kept == VOTE
    assert "DQN combiner leads by no more than noise" in why


def test_a_vote_that_hardly_errs_yields_only_to_a_wide_lead():
    perfect = deciding(slice(0))
    kept, why = kept_of({VOTE: deciding(slice(9)), COMBINER: perfect, "trees": perfect})
    assert kept == VOTE
    assert "DQN combiner leads on too few rows, as the vote errs on 0.45%" in why
    alarmed = deciding(slice(9), instead=2)
    assert kept_of({VOTE: alarmed, COMBINER: perfect, "trees": alarmed})[0] == COMBINER


def test_no_score_excuses_giving_up_a_class_that_a_member_detects():
    blind, poor = deciding(slice(2000, None)), deciding(slice(900))
    assert blind.macro_f1 > poor.macro_f1
    kept, why = kept_of({VOTE: blind, COMBINER: blind, "trees": poor})
    assert kept == "trees"
    assert "weighted vote never detects 'rare'" in why


def test_the_better_voter_weighs_more_and_the_worse_keeps_a_say():
    votes = np.stack([np.full((len(LABELS), 3), 1 / 3), np.eye(3)[LABELS]])
    assert voting_weights(votes, examples_of(LABELS)) == pytest.approx([0.25, 0.75], abs=1e-3)


def overlapping(distance):
    """Three Gaussian classes on a line, and their true probabilities."""
    rng, mix = np.random.default_rng(0), np.array([0.95, 0.045, 0.005])
    labels = rng.choice(3, 20_000, p=mix)
    centres = distance * np.array([0, -2, 1])
    odds = mix * np.exp(-((rng.normal(centres[labels])[:, None] - centres) ** 2) / 2)
    return odds / odds.sum(axis=1, keepdims=True), examples_of(labels)


def test_where_classes_overlap_the_reward_beats_both_ends_of_the_exponents():
    probabilities, examples = overlapping(2)
    plain, strong, fitted = (decided(probabilities, examples, each) for each in (0, 0.5, None))
    assert fitted.macro_f1 > max(plain.macro_f1, strong.macro_f1) + 0.005


def test_a_combiner_that_foretells_the_labels_better_wins_a_tie_in_macro_f1():
    probabilities, examples = overlapping(2)
    vague = decided(0.9 * probabilities + 0.1 / 3, examples, 0.0)
    sharp = decided(probabilities, examples, 0.0)
    assert compare({VOTE: vague, COMBINER: sharp, "trees": vague}, examples).kept == COMBINER
    assert compare({VOTE: sharp, COMBINER: vague, "trees": vague}, examples).kept == VOTE


def test_each_class_is_spread_evenly_over_the_folds():
    labels = np.random.default_rng(0).permutation(np.repeat([0, 1, 2], [50, 7, 2]))
    cells = np.bincount(labels * 5 + fold_numbers(labels, 5), minlength=15).reshape(3, 5)
    assert np.ptp(cells, axis=1).max() == 1
