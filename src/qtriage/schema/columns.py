"""What a model knows of its columns."""

import msgspec

from qtriage.readers.table import Kind
from qtriage.schema.number_lists import ListShape
from qtriage.schema.number_style import NumberStyle
from qtriage.schema.units import Unit


class Schema(msgspec.Struct, frozen=True):
    """The features and the columns left out.

    It holds no count and no cell, so that shards can share it and still forget a row exactly.
    """

    kinds: dict[str, Kind]
    """The features, in order."""
    dropped: dict[str, str] = {}
    """The reason for each column that is not a feature."""
    lists: dict[str, ListShape] = {}
    """The columns that hold lists of quantities. Each gives several of the features."""
    units: dict[str, Unit] | None = None
    """The columns of numbers that training saw written with a unit.

    None in a model of version 0.1.0, which has learnt such cells as missing.
    """
    numbers: NumberStyle | None = None
    """None in a model of version 0.1.0, for which the rows that it scores settle the style."""

    @property
    def reading(self) -> "Schema":
        """All that decides how cells become features."""
        return msgspec.structs.replace(self, dropped={})

    @property
    def columns(self) -> dict[str, Kind]:
        """The columns that rows must have: the features, with each list in place of its parts."""
        if not self.lists:
            return self.kinds
        lists = {part: name for name, shape in self.lists.items() for part in shape.features(name)}
        return {lists.get(feature, feature): kind for feature, kind in self.kinds.items()}
