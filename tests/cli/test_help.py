import pytest

from agui_codec.cli import main


@pytest.mark.parametrize("command", ["", "check", "decode", "encode", "run", "serve"])
def test_help_fits_a_terminal(command, capsys, monkeypatch):
    """A command's docstring is printed as it stands, so it must be wrapped narrower than code."""
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("NO_COLOR", "1")
    with pytest.raises(SystemExit, match="0"):
        main([*command.split(), "--help"])
    description = capsys.readouterr().out.partition("\n\n")[2]
    assert max(map(len, description.splitlines())) <= 80
