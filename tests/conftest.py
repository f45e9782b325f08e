from typing import NamedTuple

import pytest
from hypothesis import settings

from fisheyerec.cli.main import run

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    def refused(self, *words):
        """Say whether the command failed with one line that holds all the words."""
        lines = [line for line in self.err.splitlines() if line.startswith("error: ")]
        return self.status != 0 and len(lines) == 1 and all(str(word) in lines[0] for word in words)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run the command line in a fresh folder."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        capsys.readouterr()
        status = run([str(argument) for argument in arguments])
        return Ran(status, *capsys.readouterr())

    return call
