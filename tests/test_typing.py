"""Users' programs pass `mypy --strict`."""

import subprocess
import sys

import pytest

from tests.support import ROOT, needs_both_engines
from tests.support.typed_programs import write_programs


# Types do not depend on the engine, so once is enough.
@needs_both_engines
def test_users_programs_pass_mypy(tmp_path):
    pytest.importorskip("mypy")
    write_programs(tmp_path)
    options = ["--config-file=", "--strict", "--follow-imports=silent", "--ignore-missing-imports"]
    command = [sys.executable, "-m", "mypy", *options, "--cache-dir=build/mypy", tmp_path]
    checked = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
    assert checked.returncode == 0, checked.stdout
