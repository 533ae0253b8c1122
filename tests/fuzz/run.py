"""Runs one target under atheris. Usage: python -m tests.fuzz.run SECONDS TARGET"""

import sys
from pathlib import Path

import atheris

import agui_codec
from tests.fuzz.targets import TARGETS, seeds

if __name__ == "__main__":
    assert agui_codec.ENGINE == "native"
    _, seconds, name = sys.argv
    folder = Path(f"inputs-{name}")
    folder.mkdir(exist_ok=True)
    for index, seed in enumerate(seeds(name)):
        (folder / str(index)).write_bytes(seed)
    options = [f"-max_total_time={seconds}", "-max_len=2048", f"-artifact_prefix={name}-"]
    options += ["-verbosity=0", "-print_final_stats=1"]
    atheris.Setup([name, str(folder), *options], TARGETS[name])
    atheris.Fuzz()
