"""Remake the pictures of the first page, from the tutorials' synthetic files.

It needs the test extra, and `chromium` on the PATH.
"""

import io
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

DOCS = Path(__file__).resolve().parents[1]
COMMANDS = [
    "train incident --label-rules rules.csv -o detector",
    "queue detector today --html queue.html",
    "train march.csv -o model",
    "evaluate model april.csv --html report.html",
]
SIZES = {"queue": (1400, 520), "report": (1140, 550)}


def write_pages(folder):
    subprocess.run([sys.executable, DOCS / "tutorial_data.py"], cwd=folder, check=True)
    for command in COMMANDS:
        subprocess.run([sys.executable, "-m", "qtriage", *command.split()], cwd=folder, check=True)


def photograph(folder):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name, (width, height) in SIZES.items():
            viewport = {"width": width, "height": height}
            page = browser.new_page(viewport=viewport, device_scale_factor=1.5)
            page.goto((folder / f"{name}.html").as_uri())
            picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
            picture.quantize(128).save(DOCS / "images" / f"{name}.png", optimize=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        write_pages(folder)
        photograph(Path(folder))
