"""Runs one target under atheris. Usage: python -m tests.fuzz.run INPUTS SECONDS TARGET

With no INPUTS, it compares every input that earlier runs kept for reaching new code.
"""

import sys
import zlib
from functools import partial
from pathlib import Path

import atheris

# These are Python on both engines, so the compiler's coverage does not see them.
with atheris.instrument_imports(
    include=["agui_codec.conversation.diff", "agui_codec.server.input"]
):
    import agui_codec.server

from tests.fuzz.mutation import mutated
from tests.fuzz.seeds import LONGEST
from tests.fuzz.targets import TARGETS

COMPARED_ONE_IN = 16


def mutate_json(data, longest, seed):
    changed = mutated(data, seed) if seed % 4 else None
    return changed if changed and len(changed) <= longest else atheris.Mutate(data, longest)


def try_input(target, one_in, data):
    # The input's bytes decide what is done, so that one that fails does so again.
    lot = zlib.crc32(data)
    target.run(data, lot % one_in == 0)
    if (lot >> 8) % (4 * one_in) == 0 or one_in == 1:
        target.run_under_pressure(data)


def fuzz(name, inputs, seconds):
    target, folder = TARGETS[name], Path("../fuzzed", name)
    folder.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(target.seeds()):
        (folder / str(index)).write_bytes(seed)
    one_in = COMPARED_ONE_IN if inputs else 1
    options = [f"-runs={inputs}", f"-max_total_time={seconds}", f"-max_len={LONGEST}"]
    options += [f"-artifact_prefix={folder}-", "-detect_leaks=0"]
    options += ["-verbosity=0", "-print_funcs=0", "-print_final_stats=1"]
    atheris.Setup(
        [name, str(folder), *options],
        partial(try_input, target, one_in),
        **({"custom_mutator": mutate_json} if target.takes_json else {}),
    )
    atheris.Fuzz()


if __name__ == "__main__":
    assert agui_codec.ENGINE == "native"
    fuzz(sys.argv[3], int(sys.argv[1]), int(sys.argv[2]))
