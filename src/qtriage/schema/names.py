"""Finding columns by name, whatever their case and spacing."""

from qtriage.readers.names import match_names, name_words, require_names

__all__ = ["match_names", "name_words", "require_names"]
