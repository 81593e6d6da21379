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
