"""Freezes applications with PyInstaller, given no flags."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.packaging import RECORDING, built

CORE_APP = Path(__file__).with_name("frozen_app.py").read_text()
COMMAND_APP = "import sys; from agui_codec.cli import main; sys.exit(main())"


def output_of(*command, **options):
    return subprocess.check_output(command, text=True, timeout=600, **options)


def frozen(program, folder, *requirements):
    output_of(sys.executable, "-m", "venv", folder)
    output_of(folder / "bin/pip", "install", "--no-compile", "pyinstaller", *requirements)
    (folder / "app.py").write_text(program)
    output_of(folder / "bin/pyinstaller", "app.py", cwd=folder)
    return folder / "dist/app/app"


@pytest.mark.parametrize(
    ("wheel", "engine"), [("*linux*.whl", "native"), ("*none-any.whl", "python")]
)
def test_library(tmp_path, wheel, engine):
    app = frozen(CORE_APP, tmp_path, built(wheel), "ag-ui-protocol")
    assert output_of(app, RECORDING) == f"{engine} 94\n"


def test_command_serves_and_runs(tmp_path):
    app = frozen(COMMAND_APP, tmp_path, f"{built('*linux*.whl')}[http,server]")
    version = built("*.tar.gz").name.removeprefix("agui_codec-").removesuffix(".tar.gz")
    assert output_of(app, "--version") == f"agui-codec {version} (native engine)\n"
    assert len(output_of(app, "decode", RECORDING).splitlines()) == 94
    serve = [app, "serve", RECORDING, "--port", "0", "--delay", "0"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[-1]
            assert output_of(app, "run", url, "Hello")
        finally:
            server.kill()
