"""Build the documentation site, with Sphinx. Any warning fails the build.

The README is the front page. The site holds what it links to, and what that links to in turn; its
table of the manual gives the order of the pages.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from tools.website import reference

ROOT = Path(__file__).resolve().parents[2]
LANGUAGES = {".py": "python", ".pyx": "cython", ".c": "c", ".cpp": "cpp", ".hpp": "cpp", ".h": "c"}
ORPHAN = "---\norphan: true\n---\n\n"


def links(text: str) -> list[str]:
    """Return the files and folders that Markdown links to."""
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", text, flags=re.DOTALL)
    return re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)


def listing(path: Path, name: str) -> str:
    """Return a page that shows a source file, or those of a folder."""
    parts = ["---\norphan: true\nnosearch: true\n---", f"# `{name}`"]
    for file in sorted(path.iterdir()) if path.is_dir() else [path]:
        if file == path or file.suffix in LANGUAGES:
            parts += [] if file == path else [f"## `{file.name}`"]
            parts.append(f"````{LANGUAGES.get(file.suffix, 'text')}\n{file.read_text()}````")
    return "\n\n".join(parts) + "\n"


def contents(caption: str, names: list[str]) -> str:
    """Return a section of the side bar."""
    return "\n".join(["", "```{toctree}", ":hidden:", f":caption: {caption}", "", *names, "```\n"])


def manual(root: Path) -> dict[str, str]:
    """Return the text of each page by its name. A link that leads nowhere is left to Sphinx."""
    readme = (root / "README.md").read_text()
    listed = [name for name in links(readme.partition("\n## Manual\n")[2]) if name.endswith(".md")]
    listed = list(dict.fromkeys(listed))
    pages = {"index.md": readme + contents("Manual", listed)}
    pending = links(readme) + [f"docs/{page.name}" for page in root.glob("docs/*.md")]
    for name in pending:
        path = root / name
        if name in pages or name.startswith("..") or not path.exists():
            continue
        if path.suffix == ".md":
            text = path.read_text()
            pages[name] = text if name in listed or name.startswith("docs/") else ORPHAN + text
            pending += (os.path.normpath(Path(name).parent / link) for link in links(text))
        elif path.suffix == ".svg":
            pages[name] = path.read_text()
        else:
            pages[f"{name}.md"] = listing(path, name)
    pages["index.md"] += contents("Reference", [f"api/{name}" for name in reference.MODULES])
    return pages


def main() -> int:
    """Write the sources and the site, and return the exit status."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="gets the folders source and html")
    output = parser.parse_args().output
    api, undocumented = reference.pages()
    if undocumented:
        print("These public names have no docstring:", *undocumented, sep="\n  ", file=sys.stderr)
        return 1
    for folder in "source", "html":
        shutil.rmtree(output / folder, ignore_errors=True)
    for name, text in (manual(ROOT) | api).items():
        (path := output / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    folders = [str(output / "source"), str(output / "html")]
    sphinx = [sys.executable, "-m", "sphinx", "-q", "-W", "-c", str(Path(__file__).parent)]
    status = subprocess.run([*sphinx, *folders]).returncode
    if not status:
        print(f"Open {output / 'html/index.html'}")
    return status


if __name__ == "__main__":
    sys.exit(main())
