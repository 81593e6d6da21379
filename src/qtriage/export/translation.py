"""Each step of scoring, restated in ONNX's operators and in the same precision."""

import json
from collections.abc import Iterable, Mapping
from functools import cache, reduce
from operator import add

import numpy as np
import onnx

from qtriage.decision.alarms import TINY, Alarm
from qtriage.decision.novelty import STRANGE_SURPRISE
from qtriage.decision.policy import Policy
from qtriage.decision.scores import review_verdict
from qtriage.encoders.numbers import NumberEncoder
from qtriage.encoders.table import TableEncoder
from qtriage.encoders.tokens import UNKNOWN
from qtriage.errors import SettingsError
from qtriage.export.graph import Graph, Tensor, side_by_side
from qtriage.export.novelty import surprise
from qtriage.export.trees import tree_probabilities
from qtriage.models.calibration import FLOOR, LEAST_PROBABILITY, Calibration
from qtriage.models.cascade import FULL_DOUBT, SURE_DOUBT, Cascade
from qtriage.models.dqn.scorer import DQNScorer, Network
from qtriage.models.familiarity import GAPS_PER_CELL, Familiarity
from qtriage.models.fusion.scorer import FusionScorer
from qtriage.models.model import Model
from qtriage.models.protocol import Scorer
from qtriage.models.sharded.scorer import ShardedScorer
from qtriage.models.trees.scorer import TreeScorer
from qtriage.readers.names import distinct_names

OUTPUTS = ("prediction", "probabilities", "values")
_OTHER_WAYS = "`qtriage serve` and `qtriage predict` run any model."

Columns = Mapping[str, Tensor]


def to_onnx(model: Model) -> onnx.ModelProto:
    """One input for each feature, and the `OUTPUTS`. Raises SettingsError for other models."""
    _check_kinds(model)
    graph, classes, kinds = Graph(), model.class_names.to_list(), model.schema.kinds
    # A column that is named like an output is the one that gets renamed.
    names = distinct_names([*OUTPUTS, *kinds])[len(OUTPUTS) :]
    types = {"number": np.float32, "category": object}
    columns = {
        column: graph.input(name, types[kinds[column]]).reshape(-1, 1)
        for column, name in zip(kinds, names, strict=True)
    }
    probabilities, values = _scores(model.scorer, columns)
    policy = model.policy
    values = values if policy.rewards is None else probabilities @ policy.rewards
    values = _alarmed(policy.alarm, probabilities, values) if policy.alarm else values
    chosen = values.argmax()
    if policy.abstention:
        doubted = _doubted(policy, policy.abstention.least_confidence, probabilities, columns)
        chosen = chosen.unless(doubted, len(classes))
    chosen = chosen.unless(_blank(model.familiarity, columns), len(classes))
    verdicts = graph.constant([*classes, review_verdict(classes)], object)
    graph.output("prediction", verdicts.op("Gather", chosen.reshape(-1)))
    graph.output("probabilities", probabilities, len(classes))
    graph.output("values", values, len(classes))
    exported = graph.model()
    onnx.helper.set_model_props(exported, {"classes": json.dumps(classes)})
    return exported


def _check_kinds(model: Model) -> None:
    if len(model.classes) == 1:
        raise SettingsError(f"A model of one class does not export to ONNX. {_OTHER_WAYS}")
    for name, kind in model.schema.kinds.items():
        if kind not in ("number", "category"):
            raise SettingsError(
                f"Only numbers and categories export to ONNX, and {name!r} holds {kind}. "
                f"{_OTHER_WAYS}"
            )


def _scores(scorer: Scorer, columns: Columns) -> tuple[Tensor, Tensor]:
    """The probabilities and the Q-values."""
    match scorer:
        case DQNScorer():
            return _network_scores(scorer, _inputs(scorer.encoder, columns))
        case ShardedScorer():
            return _sharded_scores(scorer, columns)
        case FusionScorer():
            return _fusion_scores(scorer, columns)
        case TreeScorer():
            (probabilities,) = _stages(scorer, 1, columns)
            return probabilities, probabilities
    raise SettingsError(f"Only networks and boosted trees export to ONNX. {_OTHER_WAYS}")


def _stages(scorer: Scorer, stages: int, columns: Columns) -> list[Tensor]:
    if not isinstance(scorer, TreeScorer):
        return [_scores(scorer, columns)[0]]
    scorer = scorer.with_forest(scorer.booster)
    if scorer.forest is None:
        raise SettingsError(
            "Trees that split on sets of categories, or grow several at a time, do not export to "
            f"ONNX. {_OTHER_WAYS}"
        )
    cells = _dense(scorer.encoder, columns)
    return [tree_probabilities(scorer, cells, end) for end in scorer.stage_ends(stages)]


def _fusion_scores(scorer: FusionScorer, columns: Columns) -> tuple[Tensor, Tensor]:
    ensemble, combiner = scorer.ensemble, scorer.combiner

    @cache
    def votes(number: int) -> list[Tensor]:
        folds = [_stages(fold, ensemble.stages, columns) for fold in ensemble.members[number].folds]
        return [reduce(add, stage).op("Div", len(folds)) for stage in zip(*folds, strict=True)]

    if isinstance(combiner, DQNScorer):
        states = side_by_side([each for at in range(len(ensemble.members)) for each in votes(at)])
        states = (states + LEAST_PROBABILITY).op("Log") if ensemble.log else states
        names = enumerate(combiner.encoder.number_columns)
        inputs = {name: states.cast(np.float32).columns([at]) for at, name in names}
        return _scores(combiner, inputs)
    weights = scorer.weighted_members(combiner)
    mean = reduce(add, (_weighted(votes(at), own) for at, own in weights.items()))
    probabilities = _calibrated(combiner.calibration, (mean + LEAST_PROBABILITY).op("Log"))
    if cascade := scorer.cascade:
        (first,) = votes(cascade.first)
        probabilities = first + _say(cascade, first) * (probabilities - first)
    return probabilities, probabilities


def _say(cascade: Cascade, first: Tensor) -> Tensor:
    weighted = first * cascade.class_weights
    sureness = weighted.reduce("ReduceMax").op("Div", weighted.reduce("ReduceSum"))
    return ((sureness - (1 - SURE_DOUBT)) * (-1 / (FULL_DOUBT - SURE_DOUBT))).clip(0, 1)


def _sharded_scores(scorer: ShardedScorer, columns: Columns) -> tuple[Tensor, Tensor]:
    scores = [_scores(shard, columns) for shard in scorer.shards]
    probabilities, values = _vote(scorer, scores)
    if scorer.cascade is None:
        return probabilities, values
    first, _ = scores[scorer.cascade.first]
    say = _say(scorer.cascade, first)
    (encoder,) = scorer.shards[scorer.cascade.first].encoders()
    for category in encoder.categories:
        unseen = _coded(columns[category.column], dict.fromkeys([*category.values, ""], 0), 1)
        say = say.unless(unseen.test("Equal", 1), 1)
    probabilities = first + say * (probabilities - first)
    return probabilities, probabilities


def _dense(encoder: TableEncoder, columns: Columns) -> Tensor:
    """The numbers, and the codes of the categories."""
    parts = []
    if encoder.number_columns:
        cells = side_by_side([columns[name] for name in encoder.number_columns])
        parts.append(_numbers(encoder.numbers, cells))
    for category in encoder.categories:
        codes = {value: code for code, value in enumerate(category.values)}
        # A column without values still needs one key.
        parts.append(_coded(columns[category.column], codes or {"": UNKNOWN}, UNKNOWN))
    return side_by_side(parts)


def _inputs(encoder: TableEncoder, columns: Columns) -> Tensor:
    dense = _dense(encoder, columns)
    if encoder.expansion is None:
        return dense
    source, match, slope, shift, low, high = encoder.expansion
    cells = dense.columns(source)
    return (cells * slope + shift).clip(low, high).unless(cells.test("Equal", match), 1)


def _numbers(encoder: NumberEncoder, cells: Tensor) -> Tensor:
    missing = cells.test("IsNaN")
    values = cells.unless(missing, 0)
    if encoder.log:
        wide = values.cast(np.float64)  # ONNX has no log1p.
        values = ((wide.op("Abs") + 1).op("Log") * wide.op("Sign")).cast(np.float32)
    values = values.clip(encoder.lowest, encoder.highest) * encoder.scale
    values = (values - encoder.mean * encoder.scale).unless(missing, 0)
    flags = missing.cast(np.float32).columns(encoder.flagged)
    return side_by_side([values, flags]) if len(encoder.flagged) else values


def _outputs(network: Network, values: Tensor) -> Tensor:
    architecture = network.architecture

    def linear(layer: str, values: Tensor) -> Tensor:
        return values @ network.weights[f"{layer}.weight"] + network.weights[f"{layer}.bias"]

    for depth in range(len(architecture.hidden)):
        values = linear(f"hidden{depth}", values).op("Relu")
    if architecture.conv_filters:
        starts = architecture.conv_stride * np.arange(architecture.conv_positions)
        windows = values.columns(starts[:, None] + np.arange(architecture.conv_kernel))
        values = linear("conv", windows).op("Relu").op("Flatten")
    output = linear("output", values)
    if not architecture.dueling:
        return output
    advantage = output.columns(np.arange(1, len(network.weights["output.bias"])))
    return output.columns([0]) + advantage - advantage.reduce("ReduceMean")


def _network_scores(scorer: DQNScorer, inputs: Tensor) -> tuple[Tensor, Tensor]:
    outputs = _outputs(scorer.network, inputs).cast(np.float64)
    probabilities = _calibrated(scorer.calibration, outputs)
    return probabilities, outputs if scorer.learns_q_values else probabilities


def _calibrated(calibration: Calibration, logits: Tensor) -> Tensor:
    if (decoder := calibration.decoder) is not None:
        half = (logits @ decoder[:-1] + decoder[-1]) * 0.5
        logits = (half + (half * half + FLOOR**2).op("Sqrt")).op("Log")
    return (logits * calibration.scale + calibration.offsets).op("Softmax")


def _vote(scorer: ShardedScorer, scores: list[tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor]:
    probabilities = [own for own, _ in scores]
    values = [
        q_values if rewards is None else own @ rewards
        for (own, q_values), rewards in zip(scores, scorer.shard_rewards, strict=True)
    ]
    if not scorer.geometric:
        mean = _weighted(probabilities, scorer.shares)
    else:
        say, known = scorer.say
        logs = _weighted(((each + LEAST_PROBABILITY).op("Log") for each in probabilities), say)
        mean = (logs.op("Div", known) + np.log(known)).op("Softmax")
    if scorer.vote == "majority":
        classes = np.arange(scorer.counts.shape[1])
        votes = (own.argmax().test("Equal", classes).cast(np.float64) for own in values)
        return mean, reduce(add, votes, mean * 0.5).op("Div", len(scores))
    return mean, _weighted(values, scorer.shares)


def _weighted(tensors: Iterable[Tensor], weights: np.ndarray) -> Tensor:
    return reduce(Tensor.__add__, map(Tensor.__mul__, tensors, weights))


def _alarmed(alarm: Alarm, probabilities: Tensor, values: Tensor) -> Tensor:
    others = np.delete(np.arange(len(alarm.miss_costs)), alarm.benign)
    threat, harmless = (
        probabilities @ alarm.miss_costs[:, None],
        probabilities.columns([alarm.benign]),
    )
    odds = (threat + TINY).op("Log") - (harmless + TINY).op("Log")
    benign = values.columns(others).reduce("ReduceMax") - (odds - alarm.threshold)
    places = np.insert(others, alarm.benign, len(alarm.miss_costs))
    return side_by_side([values, benign]).columns(places)


def _blank(known: Familiarity, columns: Columns) -> Tensor:
    missing = [columns[name].test("IsNaN").cast(np.float32) for name in known.numbers]
    useless = list(missing)
    for name, values in known.categories.items():
        missing.append(_coded(columns[name], {"": 1}, 0))
        useless.append(_coded(columns[name], dict.fromkeys(values, 0) | {"": 1}, 1))
    usable = side_by_side(useless).reduce("ReduceSum") * -1 + len(useless)
    gaps = side_by_side(missing) @ known.filled[:, None]
    return usable.test("Less", 1).op("Or", gaps.test("Greater", usable * GAPS_PER_CELL))


def _coded(cells: Tensor, codes: Mapping[str, int], default: int) -> Tensor:
    return cells.op(
        "LabelEncoder",
        gives=np.float32,
        domain="ai.onnx.ml",
        keys_strings=list(codes),
        values_floats=[float(code) for code in codes.values()],
        default_float=float(default),
    )


def _doubted(policy: Policy, least: float, probabilities: Tensor, columns: Columns) -> Tensor:
    likeliest = probabilities.reduce("ReduceMax")
    unsure = likeliest.test("Less", least)
    surprises = [
        surprise(novelty, _inputs(novelty.space.encoder, columns), likeliest)
        for novelty in policy.novelties
    ]
    if not surprises:
        return unsure
    strange = reduce(add, surprises).test("Greater", STRANGE_SURPRISE * len(surprises))
    return unsure.op("Or", strange)
