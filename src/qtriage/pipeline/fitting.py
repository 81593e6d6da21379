"""table -> columns -> features -> probabilities -> decision: a specification to a model."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from qtriage.blas import one_blas_thread
from qtriage.data.all_rows import Batches
from qtriage.data.examples import Examples
from qtriage.data.origin import Origin
from qtriage.data.profile import Profile
from qtriage.data.roles import infer_columns
from qtriage.data.sampling import budget_note
from qtriage.decision.basis import Basis
from qtriage.decision.fitting import fit_policy
from qtriage.decision.novelty import Novelty
from qtriage.forgetting.folder import save_alone
from qtriage.forgetting.layout import GROUP, Layout, with_settled_keys
from qtriage.forgetting.rows import identified
from qtriage.forgetting.store import Store
from qtriage.models.cross_fit import out_of_fold
from qtriage.models.model import Model
from qtriage.models.one_class.fitting import fit_one_class
from qtriage.models.specification import Specification
from qtriage.progress import Progress
from qtriage.readers import Table
from qtriage.readers.names import require_names
from qtriage.schema.inference import Inferred


class Trained(NamedTuple):
    model: Model
    store: Store | None
    """A sharded model's rows and checkpoints."""
    inferred: Inferred | None
    """An unsharded model's features."""

    def save(self, folder: Path, replace: bool = False) -> None:
        """After any error, a model already in `folder` is as it was."""
        if self.store:
            self.store.save(self.model, folder, replace)
        else:
            save_alone(self.model, folder, replace)


def fit(
    specification: Specification,
    table: Table,
    progress: Progress | None = None,
    check_budget: bool = True,
    batches: Batches | None = None,
) -> Trained:
    """Train on labelled rows. The schema and the leak guard see these rows alone.

    A sharded model's rows may come in `batches`. `table` is then a sample with every class.
    """
    prepared = partial(_prepared, specification=specification)
    table = prepared(table)
    specification = msgspec.structs.replace(specification, keep=table.keep)
    specification.point.check(table.labels.unique().drop_nulls().sort().to_list())
    if specification.sharding:
        layout = Layout.of(table, group_column(table, specification))
        tables, spill = (
            (map(prepared, batches.tables), batches.spill) if batches else ([table], None)
        )
        rows = (identified(each, layout) for each in tables)
        store, model = Store.train(specification, rows, layout, progress, spill)
        trained = Trained(model, store, None)
    else:
        inferred = infer_columns(table)
        trained = Trained(_fit_whole(specification, table, inferred, progress), None, inferred)
    if check_budget:
        specification.point.check_kept(trained.model.policy)
    return trained


def _prepared(table: Table, specification: Specification) -> Table:
    return as_specified(
        with_settled_keys(table) if specification.sharding else table, specification
    )


def as_specified(table: Table, specification: Specification) -> Table:
    """With what the specification says of its columns."""
    names, kinds = table.inputs or table.cells.columns, specification.kinds
    keep = tuple(dict.fromkeys([*table.keep, *require_names(specification.keep, names, "kept")]))
    typed = dict(zip(require_names(kinds, names, "typed"), kinds.values(), strict=True))
    group = group_column(table, specification)
    excluded = {group: GROUP} if group and group not in keep else {}
    return replace(table, kinds=table.kinds | typed, keep=keep, excluded=excluded | table.excluded)


def group_column(table: Table, specification: Specification) -> str | None:
    asked = specification.sharding and specification.sharding.shard_by
    return (
        require_names([asked], table.inputs or table.cells.columns, "--shard-by")[0]
        if asked
        else None
    )


@one_blas_thread()
def _fit_whole(
    specification: Specification, table: Table, inferred: Inferred, progress: Progress | None
) -> Model:
    learner, point, schema = specification.learner, specification.point, inferred.schema
    examples = Examples.of(inferred.features, schema.kinds, table.labels, table.weights)
    classes = examples.classes
    learner.check(schema.kinds, classes)
    fitted = learner.fit(examples, progress) if classes[1:] else fit_one_class(examples)
    scorer, evidence, notes = fitted

    scores = evidence.for_thresholds
    if not evidence.suffices_for(point, classes):
        scores = out_of_fold(learner, examples)
    novelty = Novelty.fit(examples, learner.seed, evidence.for_thresholds, evidence.held_keys)
    policy, decided = fit_policy(point, evidence, examples.counts, classes, scores, [novelty])

    counts = np.bincount(examples.labels, minlength=len(classes))
    if table.sampled:
        counts = examples.counts.round().astype(int)
        notes.append(budget_note(len(examples), counts.sum()))
    return Model(
        classes=classes,
        counts=counts.tolist(),
        schema=schema,
        settings=specification.describe(),
        scorer=scorer,
        policy=policy,
        basis=Basis.of(examples.counts, scores),
        notes=decided + notes,
        origin=Origin.of(table).under(schema),
        profiles=[Profile.fit(examples, scorer.columns())],
    )
