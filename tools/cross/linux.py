"""Linux targets. Each one's own Python builds a wheel with setup.py, and installs it with pip."""

import os
import shlex
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from tools.cross import musl
from tools.cross.debian import unpack_packages
from tools.cross.shell import PYTHON, WORK, Word, emptied, made_once, run
from tools.cross.sources import COMPILER_FLAGS, copy_sources
from tools.cross.testing import install_for, run_tests


@dataclass(frozen=True)
class Toolchain:
    python: Path
    compiler: str
    platform_tag: str


def test_debian(machine: str, architecture: str) -> str:
    folder = WORK / machine
    packages = [PYTHON, f"lib{PYTHON}-dev", "libstdc++6"]
    root = made_once(folder / "python", lambda root: unpack_packages(root, architecture, *packages))
    compiler = f"{machine}-linux-gnu-gcc -idirafter {shlex.quote(str(root / 'usr/include'))}"
    toolchain = Toolchain(_launcher(root, machine), compiler, f"manylinux_2_28_{machine}")
    return _test_wheel(folder, toolchain)


def test_aarch64() -> str:
    """The exhaustive check of the NEON scans is a C program, so it needs no Python."""
    program = emptied(WORK / "aarch64" / "scans") / "scan_check"
    options = ["-O2", "-Wall", "-Werror", "-static", "-Isrc/kernels"]
    run("aarch64-linux-gnu-gcc", *options, "tests/base/scan_check.c", "-o", program)
    run("qemu-aarch64", program, "neon")
    return test_debian("aarch64", "arm64")


def test_musl() -> str:
    folder = WORK / "musl"
    python = made_once(folder / "python", musl.build_python) / PYTHON / "python"
    return _test_wheel(folder, Toolchain(python, "musl-gcc", "musllinux_1_2_x86_64"))


def _launcher(root: Path, machine: str) -> Path:
    """A script that Python takes for its own executable, so that it can start copies of itself."""
    script = root / "usr/bin/python"
    loader: list[Word] = [f"qemu-{machine}", "-L", root, "-0", script]
    if machine == "i686":
        libraries = ":".join(f"{root}/{each}/i386-linux-gnu" for each in ("lib", "usr/lib"))
        loader = [root / "lib/ld-linux.so.2", "--library-path", libraries, "--argv0", script]
    command = shlex.join(map(str, [*loader, root / "usr/bin" / PYTHON]))
    script.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    script.chmod(0o755)
    return script


def _test_wheel(folder: Path, toolchain: Toolchain) -> str:
    tools = made_once(WORK / f"tools-{version('Cython')}", _install_tools)
    wheel = _build_wheel(folder / "tree", toolchain, tools)
    installed = emptied(folder / "installed")
    options: list[Word] = ["--no-deps", "--no-index", "--no-compile", "--target", installed]
    run(toolchain.python, "-m", "pip", "install", *options, wheel, PYTHONPATH=str(tools))
    return f"{wheel.name}: {run_tests([toolchain.python], toolchain.platform_tag, installed)}"


def _install_tools(folder: Path) -> None:
    """A Cython that is different, or seems newer, would write its C again, under emulation."""
    install_for("any", ["pip", "setuptools", f"Cython=={version('Cython')}"], folder)
    for declarations in folder.glob("Cython/Includes/**/*.pxd"):
        os.utime(declarations, (0, 0))


def _build_wheel(tree: Path, toolchain: Toolchain, tools: Path) -> Path:
    copy_sources(tree)
    wheels = emptied(tree / "dist")
    settings = {
        "AGUI_CODEC_BUILD": "native",
        "CC": toolchain.compiler,
        "CFLAGS": shlex.join(COMPILER_FLAGS),
        "LDSHARED": f"{toolchain.compiler} -shared",
        "PYTHONPATH": str(tools),
    }
    run(toolchain.python, "setup.py", "--quiet", "bdist_wheel", cwd=tree, **settings)
    (wheel,) = wheels.iterdir()
    return wheel
