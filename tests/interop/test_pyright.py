"""Users' programs pass pyright."""

import json
import subprocess
import sys

from tests.support import ROOT, needs_both_engines
from tests.support.typed_programs import write_programs


# Types do not depend on the engine, so once is enough.
@needs_both_engines
def test_users_programs_pass_pyright(tmp_path):
    write_programs(tmp_path)
    (tmp_path / "pyrightconfig.json").write_text(json.dumps({"extraPaths": [str(ROOT)]}))
    command = ["node", ROOT / "node_modules/pyright/index.js", "--pythonpath", sys.executable]
    checked = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=300)
    assert checked.returncode == 0, checked.stdout + checked.stderr
