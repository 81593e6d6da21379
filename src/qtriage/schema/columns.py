"""What a model knows of its columns."""

import msgspec

from qtriage.readers.table import Kind


class Schema(msgspec.Struct, frozen=True):
    """The features and the columns left out.

    It holds no count and no cell, so that shards can share it and still forget a row exactly.
    """

    kinds: dict[str, Kind]
    """The features, in order."""
    dropped: dict[str, str] = {}
    """The reason for each column that is not a feature."""
