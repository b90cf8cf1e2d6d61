"""Sphinx's settings for the site."""

import dpx

project = "dpx"
release = dpx.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

myst_heading_anchors = 4  # as on a forge, so that a link works in both places
smartquotes = False
default_role = "literal"

autodoc_typehints = "none"  # the annotations name tracers, where a user passes arrays
add_module_names = False
toc_object_entries_show_parents = "hide"
napoleon_google_docstring = napoleon_use_param = False

html_theme = "furo"
html_title = f"dpx {release}"
html_static_path, html_css_files = ["static"], ["site.css"]
html_copy_source = html_show_copyright = False
html_domain_indices = False
