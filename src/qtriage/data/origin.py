"""What a model remembers of the table that it was trained on."""

from msgspec import Struct
from msgspec.structs import replace

from qtriage.data.keys import has_optional_keys
from qtriage.errors import DataError
from qtriage.readers import Table
from qtriage.schema.columns import Schema
from qtriage.schema.identifiers import CARRIED


class Origin(Struct, frozen=True):
    """Facts about the table's layout. It holds no path, no time and no count."""

    format: str | None = None
    target: str | None = None
    """The label column."""
    id: str | None = None
    carried: tuple[str, ...] = ()
    """Columns that `predict` copies to its output."""
    sensor: str | None = None
    """The tool that measured the rows. Another tool's logs are refused."""
    label_map: dict[str, str | None] = {}
    """The classes that training renamed or left out. `evaluate` does the same."""
    inputs: tuple[str, ...] = ()
    """The columns of the X that an estimator was given, unless they are just the features."""
    optional_keys: bool = False
    """Whether the rows were records that could omit a key."""

    @classmethod
    def of(cls, table: Table) -> "Origin":
        return cls(
            format=table.format,
            target=table.target,
            id=table.id,
            carried=table.carried,
            sensor=table.sensor,
            label_map=dict(sorted(table.label_map.items())),
            inputs=table.inputs,
            optional_keys=has_optional_keys(table),
        )

    @property
    def takes_absent_keys(self) -> bool:
        """A model of release 0.1.0 tells by its format alone."""
        return self.optional_keys or self.format == "jsonl"

    def under(self, schema: Schema) -> "Origin":
        """Also carrying the columns that the leak guard left out, but that help to find a row."""
        guarded = [name for name, reason in schema.dropped.items() if reason in CARRIED]
        carried = (name for name in dict.fromkeys([*self.carried, *guarded]) if name != self.id)
        inputs = () if self.inputs == tuple(schema.columns) else self.inputs
        return replace(self, carried=tuple(carried), inputs=inputs)

    def check_sensor(self, table: Table) -> None:
        if self.sensor and table.sensor and table.sensor != self.sensor:
            raise DataError(
                f"The model was trained on {self.sensor} rows, and these come from "
                f"{table.sensor}. The two measure differently: train a model for each."
            )
