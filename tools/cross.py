"""Builds the native engine for other platforms, and tests it there. See CONTRIBUTING.md.

Usage: python -m tools.cross [TARGET ...]

The C that Cython writes suits every target, so it is taken from `make build`.
"""

import os
import shlex
import shutil
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.metadata import version
from pathlib import Path

from tools.cross_pythons import (
    PROJECT,
    PYTHON,
    PYTHON_VERSION,
    WORK,
    Argument,
    StepError,
    conda_python,
    debian_python,
    emptied,
    made_once,
    musl_python,
    run,
)

# NDEBUG is left out, so that the assertions in Python's headers are checked.
_COMPILER_FLAGS = ["-O1", "-fwrapv"]

_GENERATED = PROJECT / "build" / "cython"
_KERNELS = PROJECT / "src" / "kernels"

# pip judges markers by this system, so it would leave out colorama, which Windows needs.
_PACKAGES = ["anyio", "colorama", "hypothesis", "jsonpatch", "pytest"]
_TESTS = [
    "tests/base/test_engine.py",
    "tests/cli/test_decode.py",
    "tests/conversation",
    "tests/pipeline",
    "tests/schema/test_clean.py",
    "tests/server/test_input.py",
    "tests/server/test_stream.py",
    "tests/wire",
]
# trio cannot start under Wine, and reaches no native code that asyncio does not.
_SELECTION = ["-k", "not trio"]
# The Python for musl is an unpatched 3.11.2, which can deadlock while it shuts down (CPython's
# gh-102126). This runs pytest, and exits without that step.
_PYTEST_THEN_EXIT = "import os, pytest; os._exit(pytest.main())"


def test_debian(machine: str, architecture: str) -> str:
    folder = WORK / machine
    root = debian_python(folder, machine, architecture)
    compiler = f"{machine}-linux-gnu-gcc -idirafter {shlex.quote(str(root / 'usr/include'))}"
    return _test_wheel(folder, root / "usr/bin/python", compiler, f"manylinux_2_28_{machine}")


def test_aarch64() -> str:
    """The exhaustive check of the NEON scans is a C program, so it needs no Python."""
    program = emptied(WORK / "aarch64" / "scans") / "scan_check"
    options = ["-O2", "-Wall", "-Werror", "-static", "-Isrc/kernels"]
    run("aarch64-linux-gnu-gcc", *options, "tests/base/scan_check.c", "-o", program)
    run("qemu-aarch64", program, "neon")
    return test_debian("aarch64", "arm64")


def test_musl() -> str:
    folder = WORK / "musl"
    return _test_wheel(folder, musl_python(folder), "musl-gcc", "musllinux_1_2_x86_64")


def test_windows() -> str:
    """Compiles for Windows x64 with MinGW, and runs the tests under Wine."""
    compiler, digits = "x86_64-w64-mingw32-gcc", PYTHON_VERSION.replace(".", "")
    folder = WORK / "windows"
    python = conda_python(folder, "win-64")
    objects = _compile_engine([compiler, "-DMS_WIN64", f"-I{python}/include"], folder / "objects")
    installed = emptied(folder / "installed")
    _copy_folder("agui_codec", installed)
    extension = installed / "agui_codec" / f"_native.cp{digits}-win_amd64.pyd"
    run(compiler, "-shared", *objects, python / f"python{digits}.dll", "-o", extension)
    wine = {"WINEPREFIX": str(folder / "wine"), "WINEDEBUG": "-all"}
    return _run_tests(["wine", python / "python.exe"], "win_amd64", installed, **wine)


def link_macos() -> str:
    """Compiles and links for macOS on arm64 with Zig, which has Apple's C headers. Nothing runs."""
    compiler: list[Argument] = [
        sys.executable,
        "-m",
        "ziglang",
        "cc",
        "--target=aarch64-macos.11.0",
    ]
    folder = WORK / "macos"
    headers = conda_python(folder, "osx-arm64") / "include" / PYTHON
    objects = _compile_engine([*compiler, f"-I{headers}"], folder / "objects")
    # As for any extension there, Python's own symbols are looked up when it is loaded.
    options = ["-shared", "-Wl,-undefined,dynamic_lookup"]
    run(*compiler, *options, *objects, "-o", folder / "_native.so")
    return f"{len(objects)} modules linked, and not run"


def _test_wheel(folder: Path, python: Path, compiler: str, platform_tag: str) -> str:
    """Has a Linux target's own Python build a wheel with setup.py, install it, and test it."""
    tools = made_once(WORK / f"tools-{version('Cython')}", _install_tools)
    wheel = _build_wheel(folder / "tree", python, compiler, tools)
    installed = emptied(folder / "installed")
    options: list[Argument] = ["--no-deps", "--no-index", "--no-compile", "--target", installed]
    run(python, "-m", "pip", "install", *options, wheel, PYTHONPATH=str(tools))
    return f"{wheel.name}: {_run_tests([python], platform_tag, installed)}"


def _install_tools(folder: Path) -> None:
    """Pins and backdates Cython, which would otherwise write its C again, under emulation."""
    _install_for("any", ["pip", "setuptools", f"Cython=={version('Cython')}"], folder)
    for declarations in folder.glob("Cython/Includes/**/*.pxd"):
        os.utime(declarations, (0, 0))


def _build_wheel(tree: Path, python: Path, compiler: str, tools: Path) -> Path:
    _copy_sources(tree)
    wheels = emptied(tree / "dist")
    settings = {
        "AGUI_CODEC_BUILD": "native",
        "CC": compiler,
        "CFLAGS": shlex.join(_COMPILER_FLAGS),
        "LDSHARED": f"{compiler} -shared",
        "PYTHONPATH": str(tools),
    }
    run(python, "setup.py", "--quiet", "bdist_wheel", cwd=tree, **settings)
    (wheel,) = wheels.iterdir()
    return wheel


def _copy_folder(name: str, destination: Path) -> None:
    """Keeps the files' times, so that only what has changed is compiled again."""
    shutil.rmtree(destination / name, ignore_errors=True)
    ignored = shutil.ignore_patterns("*.so", "__pycache__")
    shutil.copytree(PROJECT / name, destination / name, ignore=ignored)


def _copy_sources(tree: Path) -> None:
    for name in ("agui_codec", "src", "build/cython"):
        _copy_folder(name, tree)
    for name in ("setup.py", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy2(PROJECT / name, tree)
    for staged in tree.glob("build/lib.*"):
        shutil.rmtree(staged)


def _compile_engine(compiler: list[Argument], objects: Path) -> list[Path]:
    """Compiles every module, for a target whose own Python cannot run a compiler on Linux."""
    objects.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(partial(_compile, compiler, objects), _generated_sources()))


def _generated_sources() -> list[Path]:
    """Lists the C of today's modules. The folder also keeps that of modules since removed."""
    modules = [*PROJECT.glob("agui_codec/**/*.pxd"), *PROJECT.glob("src/**/*.pyx")]
    return [_GENERATED / path.relative_to(PROJECT).with_suffix(".c") for path in modules]


def _compile(compiler: list[Argument], objects: Path, source: Path) -> Path:
    target = objects / f"{source.stem}.o"
    inputs = [source, _GENERATED / "modules.h", *_KERNELS.glob("*.h")]
    if not target.exists() or target.stat().st_mtime < max(each.stat().st_mtime for each in inputs):
        includes = [f"-I{_KERNELS}", f"-I{_GENERATED}"]
        run(*compiler, *_COMPILER_FLAGS, *includes, "-c", source, "-o", target)
    return target


def _install_for(platform_tag: str, packages: Sequence[str], folder: Path) -> None:
    # pip does not take a manylinux tag to include those of older glibcs.
    tags = {platform_tag, platform_tag.replace("manylinux_2_28", "manylinux2014")}
    options = [f"--platform={tag}" for tag in tags]
    options += [f"--python-version={PYTHON_VERSION}", "--only-binary=:all:", f"--target={folder}"]
    run(sys.executable, "-m", "pip", "install", *options, *packages)


def _run_tests(
    python: list[Argument], platform_tag: str, installed: Path, **environment: str
) -> str:
    """Returns pytest's last line. The tests refuse to start unless the engine is the native one."""
    packages = made_once(
        installed.parent / "packages", partial(_install_for, platform_tag, _PACKAGES)
    )
    for name in ("corpus", "tests"):
        _copy_folder(name, installed)
    shutil.copy(PROJECT / "pyproject.toml", installed)
    environment |= {
        "AGUI_CODEC_PURE": "0",
        "AGUI_TEST_EXAMPLES": os.environ.get("AGUI_TEST_EXAMPLES", "20"),
        "PYTHONPATH": str(packages),
    }
    pytest = ["-u", "-c", _PYTEST_THEN_EXIT] if "musl" in platform_tag else ["-m", "pytest"]
    output = run(*python, *pytest, "-q", *_SELECTION, *_TESTS, cwd=installed, **environment)
    (installed.parent / "tests.log").write_text(output)
    return output.splitlines()[-1]


TARGETS: dict[str, Callable[[], str]] = {
    "aarch64": test_aarch64,
    "s390x": partial(test_debian, "s390x", "s390x"),
    "i686": partial(test_debian, "i686", "i386"),
    "musl": test_musl,
    "windows": test_windows,
    "macos": link_macos,
}


def _passes(name: str) -> bool:
    started = time.monotonic()
    try:
        outcome = TARGETS[name]()
    except StepError as error:
        print(f"{error}\n{name}: FAILED", flush=True)
        return False
    print(f"{name}: {outcome} ({time.monotonic() - started:.0f} s in all)", flush=True)
    return True


def main(names: list[str]) -> str | None:
    if unknown := [name for name in names if name not in TARGETS]:
        return f"no such target: {', '.join(unknown)}. There are {', '.join(TARGETS)}."
    failed = [name for name in names or TARGETS if not _passes(name)]
    return f"failed: {', '.join(failed)}" if failed else None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
