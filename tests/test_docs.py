"""Runs the examples of the README and the manual.

A page's `python` blocks share one namespace, and a `text` block right after one is its output.
In a `console` block, each `$` line is run, and the lines below it are how its output starts.
"""

import os
import re
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from tests.support import CORPUS, ROOT, mock_agent
from tests.support.pages import PAGES, PYTHON_BLOCK
from tools import reference

CONSOLE_BLOCK = re.compile(r"```console\n(.*?)```", re.DOTALL)
DOCUMENTED_URL = "http://127.0.0.1:8000/"
ALL_MARKDOWN = [*ROOT.glob("*.md"), *PAGES[1:], *CORPUS.glob("**/*.md")]

every_markdown_file = pytest.mark.parametrize(
    "page", sorted(ALL_MARKDOWN), ids=lambda page: page.relative_to(ROOT).as_posix()
)


def pages_with(pattern):
    pages = [page for page in PAGES if pattern.search(page.read_text("utf-8"))]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.fixture(scope="module")
def url():
    with mock_agent(CORPUS / "recordings" / "pydantic-ai-interrupt.sse") as url:
        yield url


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    for name in ("corpus", "examples"):
        (tmp_path / name).symlink_to(ROOT / name)
    monkeypatch.chdir(tmp_path)


@pages_with(PYTHON_BLOCK)
def test_python_examples(page, url, capsys):
    namespace = {"__name__": "example"}
    for code, output in PYTHON_BLOCK.findall(page.read_text("utf-8").replace(DOCUMENTED_URL, url)):
        exec(compile(code, page.name, "exec"), namespace)
        assert capsys.readouterr().out == output


@pages_with(CONSOLE_BLOCK)
def test_console_examples(page, url):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "PYTHONPATH": str(ROOT)}
    for block in CONSOLE_BLOCK.findall(page.read_text("utf-8").replace(DOCUMENTED_URL, url)):
        for example in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            command, _, output = example.partition("\n")
            printed = subprocess.check_output(
                ["bash", "-o", "pipefail", "-c", command], env=environment
            )
            assert printed.decode()[: len(output)] == output


@every_markdown_file
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@every_markdown_file
def test_links_to_sections_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)\)", page.read_text("utf-8"))
    targets = [(page.parent / file if file else page, anchor) for file, anchor in links]
    assert [(path.name, anchor) for path, anchor in targets if anchor not in anchors(path)] == []


@cache
def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_architecture_names_files_that_exist():
    text = (ROOT / "docs" / "architecture.md").read_text("utf-8")
    paths = re.findall(r"`((?:\w+/)+(?:\w+\.\w+)?)`", text)
    folders = ROOT, ROOT / "agui_codec", ROOT / "src" / "agui_codec"
    assert paths
    assert [path for path in paths if not any((each / path).exists() for each in folders)] == []


def test_reference_is_current():
    assert reference.PAGE.read_text("utf-8") == reference.render_reference(), "run `make generate`"
