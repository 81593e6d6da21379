import pytest

from qtriage.errors import SettingsError
from qtriage.files import refuse_overwriting


def test_no_output_replaces_a_model_even_one_that_is_not_in_use(tmp_path):
    (tmp_path / "model.safetensors").write_bytes(b"weights")
    with pytest.raises(SettingsError, match="would overwrite a model"):
        refuse_overwriting(tmp_path / "model.safetensors", [])
