import json
from itertools import count
from typing import NamedTuple

import pytest

from agui_codec.cli import main


class Result(NamedTuple):
    status: int
    stdout: bytes
    stderr: bytes

    @property
    def lines(self):
        return self.stdout.decode().splitlines()

    @property
    def complaint(self):
        (line,) = self.stderr.decode().splitlines()
        return line


@pytest.fixture
def cli(capsysbinary, tmp_path):
    """Runs a command in this process. An argument that is bytes stands for a file with them."""
    numbers = count()

    def saved(content):
        path = tmp_path / str(next(numbers))
        path.write_bytes(content)
        return path

    def run(*arguments):
        status = main([str(saved(each) if type(each) is bytes else each) for each in arguments])
        return Result(status, *capsysbinary.readouterr())

    return run


@pytest.fixture
def report(cli):
    def check(*arguments):
        result = cli("check", "--json", *arguments)
        return result.status, json.loads(result.stdout)

    return check
