"""Sphinx's settings. `python run.py docs` builds the site, and fails on any warning."""

import sys
from pathlib import Path

import qtriage
import qtriage.estimators.base  # Before PyTorch is mocked, which SciPy's import would trip over.

sys.path.insert(0, str(Path(__file__).parent / "tools"))

project = "qtriage"
release = qtriage.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "command_reference"]

myst_enable_extensions = ["deflist"]
myst_heading_anchors = 3
highlight_language = "text"
# Dashes alone: the quotes in a docstring's types are Python's.
smartquotes_action = "D"

add_module_names = False
default_role = "literal"
autodoc_default_options = {
    # Those that scikit-learn adds. Their docstrings link to its own manual.
    "exclude-members": "get_metadata_routing, score, set_fit_request, set_score_request",
}
autodoc_member_order = "bysource"
autodoc_mock_imports = ["pytorch_tabnet", "torch", "transformers"]
autodoc_typehints = "none"
# The other styles garble an entry of two names, such as "roc_auc, pr_auc".
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"qtriage {release}"
html_show_copyright = False
html_copy_source = False
html_static_path = ["static"]
html_css_files = ["site.css"]
