"""The errors that users can cause and fix. The command prints them without a traceback."""


class QtriageError(ValueError):
    """A problem whose message names the cause. A ``ValueError``, as scikit-learn expects."""

    exit_code = 1


class SettingsError(QtriageError):
    """A setting is out of range, or has no effect beside the others."""

    exit_code = 2


class DataError(QtriageError):
    """The data cannot be read or used."""

    exit_code = 3


class ModelError(QtriageError):
    """A model or its store is missing, damaged, foreign or from a newer release."""

    exit_code = 4


class SaveError(ModelError):
    """The system kept a model from being written, as a full disk does. The old one is sound."""

    exit_code = 1


def how_to_install(extra: str) -> str:
    """By its folder: a command with qtriage's name could fetch a stranger's package.

    >>> print(how_to_install("serve"))
    In your clone of qtriage, run: pip install ".[serve]"
    """
    return f'In your clone of qtriage, run: pip install ".[{extra}]"'
