"""The manual's examples run, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [p for p in PAGES if examples(p)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": page.stem}
    for number, code in enumerate(examples(page), 1):
        (path := tmp_path / f"{page.stem}_{number}.py").write_text(code)  # jit reads the source
        exec(compile(code, path, "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_readme_leads_to_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_every_example_is_listed():
    folder = ROOT / "examples"
    rows = dict(re.findall(r"^\| `(\w+)` (.*)", (folder / "README.md").read_text(), re.MULTILINE))
    assert rows.keys() == {path.name for path in folder.glob("[!._]*") if path.is_dir()}
    for name, row in rows.items():
        if "../docs/" in row:
            scripts = {path.name for path in (folder / name).glob("*.py")}
            assert set(re.findall(r"\w+\.py", row)) == scripts
