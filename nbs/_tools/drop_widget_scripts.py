"""Quarto makes any page with an HTML output fetch jQuery and RequireJS for widgets. The book has none."""

import re
import sys
from pathlib import Path

SCRIPTS = re.compile(rb"<script[^>]*(/npm/(jquery|requirejs)@[^>]*>|>define\('jquery'[^<]*)</script>")

for page in Path(sys.argv[1]).rglob("*.html"):
    page.write_bytes(SCRIPTS.sub(b"", page.read_bytes()))
