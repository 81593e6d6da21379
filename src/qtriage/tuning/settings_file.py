"""The file in which a search leaves its result, for `train --settings`."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from qtriage.errors import SettingsError
from qtriage.files import replacing

SETTINGS_FILE = "settings.json"


def write_settings(settings: Mapping[str, Any], folder: Path) -> None:
    portable = {name: value for name, value in settings.items() if name != "seed"}
    with replacing(folder / SETTINGS_FILE) as file:
        file.write(json.dumps(portable, indent=2).encode() + b"\n")


def read_settings(path: Path) -> dict[str, Any]:
    """From the file, or from its folder."""
    file = path / SETTINGS_FILE if path.is_dir() else path
    try:
        saved = json.loads(file.read_bytes())
    except (OSError, ValueError) as error:
        raise SettingsError(f"Cannot read settings from {file}: {error}.") from None
    if not isinstance(saved, dict) or not isinstance(saved.get("preset") or "", str):
        raise SettingsError(f"{file} is not a JSON object of settings.")
    return saved
