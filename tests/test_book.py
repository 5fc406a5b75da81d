"""The sidebar and the README follow the notebooks, and the site's checker finds what it should."""

import re
import runpy
import shutil

import pytest
from conftest import ROOT

NBS = ROOT / "nbs"


def test_every_page_is_in_the_sidebar_once():
    listed = re.findall(r"\S+\.(?:ipynb|qmd)$", (NBS / "sidebar.yml").read_text(), re.M)
    pages = [*NBS.rglob("*.ipynb"), *(script.with_suffix("") for script in NBS.rglob("*.qmd.py"))]
    names = [page.relative_to(NBS).as_posix() for page in pages if ".ipynb_checkpoints" not in page.parts]
    assert sorted(listed) == sorted(names)


def test_the_readme_is_current():
    for name, contents in runpy.run_path(NBS / "_tools/readme.py")["readme_files"]().items():
        assert (ROOT / name).read_bytes() == contents, "run make readme"


def test_the_readme_links_to_files_of_the_repository():
    links = re.findall(r"\]\((?![a-z]+:)([^)#]+)", (ROOT / "README.md").read_text(encoding="utf-8"))
    assert [link for link in links if not (ROOT / link).exists()] == []


@pytest.mark.skipif(not shutil.which("node"), reason="the site's checker needs Node.js")
def test_the_site_checker_finds_each_kind_of_fault(tmp_path):
    (tmp_path / "katex").mkdir()
    (tmp_path / "katex/katex.js").write_text(
        "exports.renderToString = t => { if (t == 'bad') throw Error(t) }"
    )
    (tmp_path / "a.html").write_text('<a id="here" href="b.html">b</a><span class="math inline">good</span>')
    (tmp_path / "b.html").write_text(
        '<a href="a.html#here"></a><a href="a.html#gone"></a><img src="gone.png"><b>?@eq-gone</b>'
        '<script src="https://example.invalid/x.js"></script><span class="math display">bad</span>'
    )
    assert list(runpy.run_path(NBS / "_tools/check_site.py")["site_faults"](tmp_path)) == [
        "b.html: unresolved equation reference in '?@eq-gone'",
        "b.html: loads https://example.invalid/x.js from the network",
        "b.html: dead link a.html#gone",
        "b.html: dead link gone.png",
        "b.html: bad",
    ]
