"""The vote and the comparison, on votes that are made up here."""

import numpy as np
import polars as pl
import pytest

from qtriage.data.examples import Examples
from qtriage.models.cross_fit import fold_numbers
from qtriage.models.fusion.comparing import COMBINER, VOTE, Entry, compare, errs_in_a_pattern
from qtriage.models.fusion.voting import voting_weights

LABELS = np.repeat([0, 1, 2], [1000, 1000, 4])
ROWS = Examples(pl.DataFrame({"x": LABELS}), {}, LABELS, ["a", "b", "rare"], np.ones(len(LABELS)))


def erring(wrong_rows, sureness=0.9):
    verdicts = LABELS.copy()
    verdicts[wrong_rows] = 1
    return Entry(sureness * np.eye(3)[verdicts] + (1 - sureness) / 3, verdicts)


def test_a_clear_lead_is_kept():
    entries = {VOTE: erring(slice(200)), COMBINER: erring(slice(150)), "trees": erring(slice(9))}
    kept, _, why = compare(entries, ROWS)
    assert kept == "trees"
    assert why.startswith("Kept the member trees alone")


def test_a_lead_within_noise_leaves_the_vote():
    entries = {VOTE: erring(slice(50)), COMBINER: erring(slice(50, 98)), "dqn": erring(slice(90))}
    assert compare(entries, ROWS).kept == VOTE


def test_a_wide_lead_that_rests_on_a_few_rare_rows_leaves_the_vote():
    kept, (vote, trees), _ = compare({VOTE: erring([2000, 2001]), "trees": erring([])}, ROWS)
    assert trees.macro_f1 > vote.macro_f1 + 0.1
    assert kept == VOTE


def test_no_score_excuses_giving_up_a_class_that_the_vote_detects():
    blind, poor = erring(slice(2000, None)), erring(slice(990))
    kept, (vote, combiner, _), _ = compare({VOTE: poor, COMBINER: blind, "trees": poor}, ROWS)
    assert combiner.macro_f1 > vote.macro_f1
    assert (kept, combiner.lost) == (VOTE, ["rare"])


def test_a_combiner_that_foretells_the_labels_better_wins_a_tie_in_macro_f1():
    vague, sharp = erring(slice(50), sureness=0.5), erring(slice(50))
    assert compare({VOTE: vague, COMBINER: sharp, "trees": vague}, ROWS).kept == COMBINER
    assert compare({VOTE: sharp, COMBINER: vague, "trees": vague}, ROWS).kept == VOTE


def test_only_mistakes_that_can_be_foreseen_call_for_a_combiner():
    vote, other = erring(slice(300)), erring(slice(1000))
    assert not errs_in_a_pattern(np.stack([vote.probabilities] * 2), vote.verdicts, ROWS)
    other.probabilities[:300] = [0, 0, 1]  # It names a third class just where the vote errs.
    votes = np.stack([vote.probabilities, other.probabilities])
    assert errs_in_a_pattern(votes, vote.verdicts, ROWS)


def test_the_better_voter_weighs_more_and_the_worse_keeps_a_say():
    votes = np.stack([np.full((len(LABELS), 3), 1 / 3), np.eye(3)[LABELS]])
    assert voting_weights(votes, ROWS, ROWS.counts) == pytest.approx([0.25, 0.75], abs=1e-3)


def test_each_class_is_spread_evenly_over_the_folds():
    labels = np.random.default_rng(0).permutation(np.repeat([0, 1, 2], [50, 7, 2]))
    cells = np.bincount(labels * 5 + fold_numbers(labels, 5), minlength=15).reshape(3, 5)
    assert np.ptp(cells, axis=1).max() == 1
