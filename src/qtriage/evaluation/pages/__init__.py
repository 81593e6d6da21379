"""What the HTML pages share: each is one file, loads nothing, and runs no script but its own."""

import base64
import hashlib
from importlib.resources import files
from importlib.resources.abc import Traversable

import jinja2

from qtriage import __version__
from qtriage.escaping import escaped


def render_page(folder: Traversable, **values: object) -> str:
    """Fill in the folder's `page.html`, which extends `base.html`. It may have a `page.js`."""
    shared = files(__package__)
    scripts = [path for path in (shared / "sort.js", folder / "page.js") if path.is_file()]
    script = "".join(path.read_text("utf-8") for path in scripts)
    environment = jinja2.Environment(
        loader=jinja2.DictLoader({"base.html": (shared / "base.html").read_text("utf-8")}),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["text"] = escaped
    return environment.from_string((folder / "page.html").read_text("utf-8")).render(
        version=__version__,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        **values,
    )
