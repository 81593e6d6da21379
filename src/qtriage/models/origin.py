"""What the commands remember of the data that a model was trained on."""

import msgspec


class Origin(msgspec.Struct, frozen=True):
    """Facts about the training files' layout. It holds no path, no time and no count."""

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
