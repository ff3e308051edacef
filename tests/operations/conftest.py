import os
import shutil
from pathlib import Path

import pytest

import betterworld
from tests.operations.lending import applicants, write_study


@pytest.fixture(scope="session")
def _trained(prefect_server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    study = write_study(folder, applicants())
    assert betterworld.run(study, folder / "store", progress=False).published
    return folder


@pytest.fixture
def store(_trained, tmp_path):
    """A store of this test's own, with one published run on `applicants()`."""
    links = {}

    def copy(source, target):
        first = links.setdefault(Path(source).stat().st_ino, target)
        return shutil.copy(source, target) if first == target else os.link(first, target)

    return shutil.copytree(_trained / "store", tmp_path / "store", copy_function=copy)


@pytest.fixture
def study(_trained):
    """The study behind that run. Do not change it."""
    return _trained / "study.toml"
