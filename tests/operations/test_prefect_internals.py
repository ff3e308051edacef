"""Prefect's internals are where we use them, and are used in one module only."""

import asyncio
import re
from pathlib import Path

import pytest

import betterworld
from betterworld.flows.runtime import prefect_internals as internals

ROOT = Path(betterworld.__file__).parents[1]
INTERNAL = r"prefect\.(server|events|_)|_sync=|\.result_store\b|state\.data"

pytestmark = pytest.mark.usefixtures("prefect_server")


def test_no_other_module_uses_an_internal():
    folders = ("betterworld", "flows", "schemas", "tasks")
    files = (file for folder in folders for file in (ROOT / folder).rglob("*.py"))
    assert {f.name for f in files if re.search(INTERNAL, f.read_text("utf-8"))} == {
        "prefect_internals.py"
    }


def test_the_private_server_has_its_tables_and_sends_no_events():
    from prefect import get_client
    from prefect.events.clients import NullEventsClient
    from prefect.events.worker import EventsWorker

    with get_client(sync_client=True) as client:
        assert isinstance(client.read_flow_runs(limit=1), list)
    assert EventsWorker.instance().client_type is NullEventsClient


def test_an_offered_result_is_a_cache_hit_and_a_retry_sees_its_error_even_in_a_notebook(tmp_path):
    from prefect import flow, task
    from prefect.cache_policies import CachePolicy

    class Offering(CachePolicy):
        def compute_key(self, task_ctx, *_, **__):
            internals.offer_result(task_ctx, "key", "offered")
            return "key"

    seen, error = [], OSError("no")

    @task(cache_policy=Offering(), persist_result=True, result_storage=tmp_path)
    def cached():
        return "computed"

    @task(retries=1, retry_condition_fn=lambda _, __, s: seen.append(internals.error_of_attempt(s)))
    def failing():
        raise error

    @flow
    def both():
        failing(return_state=True)
        return cached()

    async def as_in_a_notebook():
        return internals.result_or_error(both(return_state=True))

    assert asyncio.run(as_in_a_notebook()) == "offered"
    assert seen == [error]
