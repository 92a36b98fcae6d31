import pytest

import torch7rs as t7


@pytest.fixture
def lua(tmp_path, monkeypatch):
    """A new runtime in an empty working folder."""
    monkeypatch.chdir(tmp_path)
    with t7.lua.Runtime() as runtime:
        yield runtime
