"""Writes README.md, and its pictures, from nbs/index.ipynb and its saved outputs."""

import base64
import json
import posixpath
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PICTURES = "nbs/_readme"
RELATIVE_LINK = re.compile(r"(?<=\]\()(?![a-z]+:|#)[^)\s]+")


def readme_files():
    """The contents of the README and of each picture, by path from the repository's root."""
    files, blocks = {}, ["<!-- `make readme` writes this file from nbs/index.ipynb. -->"]
    for cell in json.loads((ROOT / "nbs/index.ipynb").read_bytes())["cells"]:
        source = "".join(cell["source"])
        options = dict(re.findall(r"^#\| *([\w-]+):? *(.*)", source, re.M))
        if cell["cell_type"] == "markdown":
            blocks.append(RELATIVE_LINK.sub(lambda link: posixpath.normpath(f"nbs/{link[0]}"), source))
            continue
        if "hide" in options:
            continue
        if options.get("echo") != "false":
            code = re.sub(r"^#\|.*\n", "", source, flags=re.M)
            blocks.append(f"```python\n{code}\n```")
        for output in cell["outputs"]:
            data = output.get("data") or {"text/plain": output["text"]}
            if "image/png" in data:
                picture = f"{PICTURES}/figure-{len(files) + 1}.png"
                files[picture] = base64.b64decode("".join(data["image/png"]))
                blocks.append(f"![{options.get('fig-alt', '')}]({picture})")
            else:
                blocks.append(f"```\n{''.join(data['text/plain']).rstrip()}\n```")
    return files | {"README.md": ("\n\n".join(blocks) + "\n").encode()}


if __name__ == "__main__":
    (ROOT / PICTURES).mkdir(exist_ok=True)
    for old in (ROOT / PICTURES).glob("figure-*.png"):
        old.unlink()
    for name, contents in readme_files().items():
        (ROOT / name).write_bytes(contents)
