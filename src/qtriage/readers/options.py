"""What the user can say about how files are read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from qtriage.readers.table import Kind


@dataclass(frozen=True)
class ReadOptions:
    """Every field is optional: a format is recognised from the file's content."""

    format: str | None = None
    """One of `qtriage.readers.FORMATS`, to override recognition."""
    labels: str | Path | None = None
    """A file of labels: one a line in row order, or a table of ids and labels."""
    label_rules: str | Path | None = None
    """A table of rules that label flows by their addresses, port, protocol and time."""
    meta: str | Path | None = None
    """A table whose columns are joined on `on`, for splits and output, never as features."""
    on: str | None = None
    """The column that `meta` shares with the data. By default, the format's id."""
    names: str | Path | None = None
    """A file that names call ids or numbered columns."""
    label_map: str | Path | Mapping[str, str | None] | None = None
    """Old and new class names, or a table of them. An empty new name drops the class."""
    verdicts: bool = False
    """Whether a sandbox's own signatures, scores and reputations become features."""
    target: str | None = None
    """The user's label column, which `labels` fills and `label_map` changes."""
    id: str | None = None
    """The user's id column, by which `labels` is matched."""
    carry: tuple[str, ...] = ()
    """Columns that the user wants in the output, which a reader must not pass over."""
    name_files: bool = False
    """Whether tables get the column `FILE`."""
    keep_bad_rows: bool = False
    """Whether a bad line becomes a row with `PROBLEM` set, as a bad report does, or an error."""
    features: Mapping[str, Kind] = field(default_factory=dict)
    """Those of the model that will score the rows. They settle what one row alone leaves open."""
    keep_apostrophes: bool = False
    """Whether `'=a` in a CSV file stays so, for a model that learnt it that way."""

    def __post_init__(self) -> None:
        for option in "target", "id", "on":  # pandas numbers the columns that have no names.
            if (column := getattr(self, option)) is not None:
                object.__setattr__(self, option, str(column))

    @property
    def changes_labels(self) -> bool:
        return bool(self.labels or self.label_rules or self.label_map)

    @property
    def side_files(self) -> list[Path]:
        given = self.labels, self.label_rules, self.meta, self.names, self.label_map
        return [Path(path) for path in given if path and not isinstance(path, Mapping)]
