from types import SimpleNamespace

import pytest

from torch7rs._cli import main


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run the command line in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, code=0):
        try:
            returned = main(arguments)
        except SystemExit as exit:
            returned = exit.code
        out, err = capsys.readouterr()
        assert returned == code, err
        if code:
            assert err.count("\n") == 1 and "error: " in err
        return SimpleNamespace(out=out, err=err)

    return run
