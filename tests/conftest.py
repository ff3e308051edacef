"""What tests of any subject share: one Prefect server, and the command line in this process."""

import gc
import os
from dataclasses import dataclass

import pytest

# Set before numpy or LightGBM is loaded. On small tables their idle threads only spin, and take
# the processor from the other worker. polars and our own pool keep their threads.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
# With so many libraries loaded, the usual rate of garbage collection takes a tenth of the time.
gc.set_threshold(50_000)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Give each folder whole to one worker, so that its fixtures are built once.

    The longest go first. The schedules have a server of their own, and so go apart.
    """
    items.sort(key=lambda item: item.path.parent.name != "operations")
    for item in items:
        group = "schedules" if item.path.name == "test_schedules.py" else item.path.parent.name
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session", autouse=True)
def _own_settings(tmp_path_factory):
    """No test may find the Prefect server, the profile or the AWS keys of whoever runs it."""
    home = tmp_path_factory.mktemp("settings")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("PREFECT_", "AWS_"))]:
            patch.delenv(name)
        patch.setenv("PREFECT_HOME", str(home))
        patch.setenv("PREFECT_SERVER_ANALYTICS_ENABLED", "false")
        patch.setenv("DO_NOT_TRACK", "1")
        patch.setenv("AWS_CONFIG_FILE", str(home / "none"))
        patch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(home / "none"))
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        yield


@pytest.fixture(scope="session")
def prefect_server(_own_settings):
    """From its first use, runs in this process and in its children all go to this one server."""
    from betterworld.flows.runtime.server import Server

    with Server() as server, pytest.MonkeyPatch.context() as patch:
        server.import_prefect()
        server.connect()
        from prefect.settings import get_current_settings

        api = get_current_settings().api
        patch.setenv("PREFECT_API_URL", api.url)
        patch.setenv("PREFECT_API_AUTH_STRING", api.auth_string.get_secret_value())
        yield api.url


@dataclass(frozen=True)
class Ended:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """`cli("runs", store)` runs one command, and gives its exit code and both outputs."""
    from betterworld.cli import main

    def call(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return Ended(stopped.value.code, *capsys.readouterr())

    return call
