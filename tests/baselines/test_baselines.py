import numpy as np
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.utils.class_weight import compute_class_weight

from qtriage.errors import DataError, ModelError, SettingsError

try:
    from qtriage import baselines
except SettingsError:
    pytest.skip("needs the baselines extra", allow_module_level=True)

import torch
import transformers

from qtriage.baselines.training import weighted_loss
from qtriage.baselines.transformer_forest import combined, stratified_bootstrap
from qtriage.baselines.weighting import class_weights
from qtriage.readers import Table
from qtriage.studies.runner import Study
from qtriage.studies.sinner.published import PAPER_SETS
from qtriage.studies.sinner.study import Plan, reproduce_sinner

Recurrent, Forest = baselines.RecurrentClassifier, baselines.TransformerForestClassifier
SMALL = {"epochs": 8, "batch_size": 32, "learning_rate": 0.01}
MODELS = {
    "lstm": Recurrent(units=16, **SMALL),
    "bilstm": Recurrent(units=16, bidirectional=True, weighting="inverse", **SMALL),
    "bigru": Recurrent(units=16, bidirectional=True, cell="gru", **SMALL),
    "tabnet": baselines.TabNetClassifier(**SMALL),
    "xgboost": baselines.WeightedXGBoostClassifier(),
}


@pytest.mark.parametrize("name", MODELS)
def test_it_learns_the_order_of_calls(task, name):
    X, y, X_test, y_test = task
    assert clone(MODELS[name]).fit(X, y).score(X_test, y_test) > 0.95


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("name", ["lstm", "bigru", "tabnet", "rtf"])
def test_it_learns_on_a_gpu_and_keeps_the_callers_random_state(task, name):
    X, y, X_test, y_test = task
    forest = Forest(model=baselines.TOY_TRANSFORMER, max_tokens=32, learning_rate=2e-3, epochs=10)
    model = clone(MODELS.get(name, forest)).set_params(device="cuda")
    before = torch.cuda.get_rng_state()
    assert model.fit(X, y).score(X_test, y_test) > 0.95
    assert torch.equal(torch.cuda.get_rng_state(), before)


@pytest.mark.parametrize("name", ["lstm", "xgboost"])
def test_weights_lift_a_rare_class_to_even_odds(name):
    traces = [["open", "read"], ["read", "open"]] * 64
    model = clone(MODELS[name])
    if name != "xgboost":
        model.set_params(batch_size=128, epochs=30)
    model.fit(traces, ["common"] * 116 + ["rare"] * 12)
    assert model.predict_proba(traces)[:, 1].mean() == pytest.approx(0.5, abs=0.1)


def test_each_weighting_follows_its_formula():
    counts = np.array([10, 30, 60])
    balanced = compute_class_weight("balanced", classes=np.arange(3), y=np.arange(3).repeat(counts))
    assert class_weights(counts, "balanced") == pytest.approx(balanced)
    assert class_weights(counts, "inverse") == pytest.approx([1 / 10, 1 / 30, 1 / 60])
    assert class_weights(counts, "complement") == pytest.approx([0.9, 0.7, 0.4])


def test_the_loss_keeps_the_scale_of_the_weights():
    logits = torch.tensor([[0.5, 0.5], [0.75, 0.25]]).log()
    loss = weighted_loss(logits, torch.tensor([0, 1]), torch.tensor([0.1, 0.3]))
    assert float(loss) == pytest.approx((0.1 * np.log(2) + 0.3 * np.log(4)) / 2)


def test_both_directions_match_a_trace_read_without_padding(task):
    model = clone(MODELS["bigru"]).set_params(epochs=1).fit(*task[:2])
    states, ids = model.network_[0], torch.tensor([[3, 1, 2, 0, 0], [1, 2, 3, 4, 5]])
    short = states.embedding(ids[0, :3])
    expected = [states.layers[0](short)[0][-1], states.layers[1](short.flip(0))[0][-1]]
    torch.testing.assert_close(states(ids)[0], torch.cat(expected))


@pytest.mark.parametrize("name", ["bilstm", "tabnet"])
def test_the_seed_alone_fixes_the_result(task, name):
    def fitted(seed):
        model = clone(MODELS[name]).set_params(epochs=1, random_state=seed)
        return model.fit(*task[:2]).predict_proba(task[2])

    state = torch.get_rng_state()
    first = fitted(1)
    assert torch.equal(state, torch.get_rng_state())
    torch.rand(1)
    assert np.array_equal(first, fitted(1))
    assert not np.array_equal(first, fitted(2))


@pytest.mark.parametrize("name", ["bigru", "tabnet"])
def test_odd_traces_get_probabilities_and_text_equals_lists(task, name):
    model = clone(MODELS[name]).set_params(epochs=1).fit(task[0][:33], task[1][:33])
    traces = [[], ["unheard"], ["read", "write"] * 500, ["Write", "read"]]
    found = model.predict_proba(traces)
    assert found.sum(axis=1) == pytest.approx(1)
    assert model.predict_proba(pl.DataFrame({"api": ["write,read"]}))[0] == pytest.approx(
        found[3], abs=1e-5
    )


@pytest.mark.parametrize(
    "model", [Recurrent(epochs=0), Recurrent(weighting="equal"), Recurrent(device="abacus")]
)
def test_a_bad_setting_is_refused(task, model):
    with pytest.raises(SettingsError):
        model.fit(*task[:2])


@pytest.mark.parametrize("X", [np.eye(2), np.ones((2, 1)), pl.DataFrame({"api": ["", ""]})])
def test_data_without_calls_is_refused(X):
    with pytest.raises(DataError, match="calls"):
        Recurrent().fit(X, [0, 1])


def tiny_transformer(kind, folder):
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 1}
    torch.manual_seed(0)
    if kind == "bert":
        words = "[PAD] [UNK] [CLS] [SEP] [MASK] read write open close send sleep"
        vocabulary = {word: number for number, word in enumerate(words.split())}
        tokenizer = transformers.BertTokenizer(vocabulary, model_max_length=16)
        config = transformers.BertConfig(vocab_size=11, num_hidden_layers=1, **sizes)
    else:
        tokenizer = transformers.CanineTokenizer(model_max_length=16)
        config = transformers.CanineConfig(num_hidden_layers=1, num_hash_buckets=128, **sizes)
    tokenizer.save_pretrained(folder)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize(("kind", "combine"), [("bert", "mean"), ("canine", "vote")])
def test_a_forest_from_a_folder_learns_the_order_of_calls(task, tmp_path, kind, combine):
    X, y, X_test, y_test = task
    model = tiny_transformer(kind, tmp_path)
    forest = Forest(model=model, combine=combine, max_tokens=8, **SMALL).fit(X, y)
    assert forest.score(X_test, y_test) > 0.95
    first, second = (member.model.classifier.weight for member in forest.members_)
    assert not torch.equal(first, second)
    with pytest.raises(SettingsError, match="16 tokens"):
        Forest(model=model).check()


def test_pickled_weights_are_never_loaded(task, tmp_path):
    model = tiny_transformer("bert", tmp_path)
    torch.save(
        transformers.AutoModel.from_pretrained(model).state_dict(), tmp_path / "pytorch_model.bin"
    )
    (tmp_path / "model.safetensors").unlink()
    with pytest.raises(ModelError, match="cannot be loaded"):
        Forest(model=model, max_tokens=8, epochs=1).fit(*task[:2])


def test_a_bootstrap_keeps_each_class_count():
    labels = np.arange(3).repeat([1, 9, 90])
    rows = stratified_bootstrap(labels, 0)
    assert np.bincount(labels[rows]).tolist() == [1, 9, 90]
    assert len(set(rows)) < 80


def test_a_majority_outvotes_one_sure_member_and_the_mean_breaks_ties():
    outputs = np.array([[[0.6, 0.4]], [[0.6, 0.4]], [[0.0, 1.0]]])
    assert combined(outputs, "mean")[0] == pytest.approx([0.4, 0.6])
    assert combined(outputs, "vote").argmax() == 0
    assert combined(outputs[1:], "vote").argmax() == 1


def test_a_quick_study_fills_every_row_of_the_papers_table(task, tmp_path):
    rows = Table(pl.DataFrame({"api": task[2]}), labels=pl.Series(task[3]))
    paper = PAPER_SETS["catak"]
    plan = Plan(paper, baselines=True, skip=["grid", "default", "Eq. 7"])
    report = reproduce_sinner(rows, plan, Study(tmp_path, quick=True, jobs=1))
    (table,) = (block for block in report.blocks if "Paper's F1" in getattr(block, "header", ()))
    assert [row[0] for row in table.rows] == list(paper.figures)
    assert not any("-" in row for row in table.rows)
    assert report.results["models"]["XGBoost, weighted"].metrics.macro_f1 > 0.9
