"""The README is the page on PyPI, where a relative link or image would break."""

import email
import html
import os
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile

import pytest
from readme_renderer.markdown import render

from tests.support import ROOT

REPOSITORY = "https://git.example/acme/codec"
SOURCE = f"{REPOSITORY}/tree/0123abc"
# These are set in the workflows of anyone who installs the package.
SOMEONE_ELSES = {"GITHUB_SERVER_URL": "https://git.example", "GITHUB_REPOSITORY": "other/app"}
README = (ROOT / "README.md").read_text("utf-8")


def targets(markdown):
    """Returns the address of each link and image, as PyPI renders them."""
    found = re.findall(r'<(?:a|img) [^>]*?(?:href|src)="([^"]*)"', render(markdown))
    return [html.unescape(each) for each in found]


def relative_targets(markdown):
    return [each for each in targets(markdown) if not each.startswith(("https://", "#"))]


def metadata_of(archive):
    if archive.suffix == ".whl":
        (info,) = (each for each in zipfile.Path(archive).iterdir() if ".dist-info" in each.name)
        return email.message_from_string((info / "METADATA").read_text("utf-8"))
    with tarfile.open(archive) as sdist:
        member = sdist.extractfile(f"{archive.name.removesuffix('.tar.gz')}/PKG-INFO")
        return email.message_from_string(member.read().decode())


def build(source, kind, folder, url=""):
    environment = {"AGUI_CODEC_BUILD": "pure", "AGUI_CODEC_SOURCE_URL": url, **SOMEONE_ELSES}
    command = [sys.executable, "-m", "build", "--no-isolation", f"--{kind}", "--outdir", folder]
    options = {"capture_output": True, "text": True, "check": True}
    subprocess.run([*command, source], env=os.environ | environment, **options)
    (archive,) = folder.iterdir()
    return archive


@pytest.fixture
def project(tmp_path):
    """Holds only the files that the metadata comes from."""
    folder = tmp_path / "project"
    folder.mkdir()
    for name in ("setup.py", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    return folder


def test_no_file_in_dist_has_a_relative_link():
    pages = [metadata_of(each).get_payload() for each in (ROOT / "dist").iterdir()]
    assert len(pages) == 3
    assert len(set(pages)) == 1
    assert pages[0].startswith(README.partition("\n")[0])
    assert relative_targets(pages[0]) == []


def test_links_lead_to_the_given_revision(project, tmp_path):
    metadata = metadata_of(build(project, "wheel", tmp_path / "wheel", SOURCE))
    assert metadata["Description-Content-Type"] == "text/markdown"
    assert metadata.get_all("Project-URL") == [
        f"Source, {SOURCE}",
        f"Changelog, {REPOSITORY}/blob/0123abc/CHANGELOG.md",
    ]
    page = metadata.get_payload()
    assert relative_targets(page) == []
    assert relative_targets(README)
    for path in relative_targets(README):
        view = "raw" if path.endswith(".svg") else "blob"
        assert f"{REPOSITORY}/{view}/0123abc/{path}" in targets(page)
    assert re.sub(f"{REPOSITORY}/(blob|raw)/0123abc/", "", page) == README


@pytest.mark.parametrize("url", [SOURCE, ""])
def test_wheel_has_the_page_of_the_sdist_that_it_was_built_from(project, tmp_path, url):
    sdist = build(project, "sdist", tmp_path / "sdist", url)
    subprocess.run(["tar", "--extract", "--file", sdist], cwd=tmp_path, check=True)
    wheel = build(tmp_path / sdist.name.removesuffix(".tar.gz"), "wheel", tmp_path / "wheel")
    first, second = metadata_of(sdist), metadata_of(wheel)
    assert second.get_payload() == first.get_payload()
    assert second.get_all("Project-URL") == first.get_all("Project-URL")
    assert ("git.example" in str(second)) == bool(url)
    assert relative_targets(second.get_payload()) == []


def test_without_a_url_each_relative_link_names_its_file(project, tmp_path):
    kept = "[Spec](https://spec.example) [Up](#top) `calls[0](x)`\n```\nhooks[`a`](event)\n```\n"
    (project / "README.md").write_text(f"{kept}[`Two`\nlines](docs/a.md#b) ![Chart](c.svg)\n")
    page = metadata_of(build(project, "wheel", tmp_path / "wheel")).get_payload()
    assert page == f"{kept}`Two`\nlines (`docs/a.md#b`) Chart (`c.svg`)\n"


def test_url_without_a_revision_is_refused(project, tmp_path):
    with pytest.raises(subprocess.CalledProcessError) as raised:
        build(project, "wheel", tmp_path / "wheel", REPOSITORY)
    assert "AGUI_CODEC_SOURCE_URL must be" in raised.value.stdout + raised.value.stderr
