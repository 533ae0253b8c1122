import platform
import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT, needs_both_engines

HERE = {"x86_64": "sse2", "aarch64": "neon", "arm64": "neon"}.get(platform.machine(), "portable")


@needs_both_engines
@pytest.mark.skipif(sys.platform == "win32" or not shutil.which("cc"), reason="needs cc and mmap")
@pytest.mark.parametrize(("flags", "name"), [([], HERE), (["-DAGUI_PORTABLE_SCAN"], "portable")])
def test_scans_agree_with_plain_loops(tmp_path, flags, name):
    source, program = ROOT / "tests/base/scan_check.c", tmp_path / "scan_check"
    subprocess.run(
        ["cc", "-O2", *flags, f"-I{ROOT / 'src/kernels'}", source, "-o", program], check=True
    )
    assert (
        subprocess.run([program, name], capture_output=True).stdout == f"{name} agrees\n".encode()
    )
