"""Every use of Prefect that its public interface does not cover.

A new version of Prefect may move any of these, and tests/operations/test_prefect_internals.py then
says which. Each import is inside its function, so that importing this module costs nothing.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any


async def create_database() -> None:
    """Create a new server's tables as they now stand, which saves seconds of migrations."""
    from prefect.server.database import provide_database_interface
    from sqlalchemy.schema import CreateIndex, CreateTable

    database = provide_database_interface()
    async with (await database.engine()).begin() as connection:
        for table in database.Base.metadata.tables.values():
            await connection.execute(CreateTable(table))
            for index in table.indexes:
                await connection.execute(CreateIndex(index, if_not_exists=True))


def server_app() -> Any:
    """Prefect's API as an ASGI application, without its web pages."""
    from prefect.server.api import admin, artifacts, flow_runs, flows, server

    # FastAPI builds each router that a request passes, so those that a flow needs go first.
    first = [module.router for module in (flows, flow_runs, admin, artifacts)]
    routers: Any = sorted(server.API_ROUTERS, key=lambda router: router not in first)
    server.API_ROUTERS = routers
    return server.create_app(ephemeral=True)


@contextmanager
def without_events() -> Iterator[None]:
    """Turn off Prefect's events, whose sender would keep calling a stopped private server."""
    from prefect.events.clients import NullEventsClient
    from prefect.events.worker import EventsWorker

    EventsWorker.set_client_override(NullEventsClient)
    try:
        yield
    finally:
        # In a notebook's thread, which has an event loop, this would not wait.
        with ThreadPoolExecutor(1) as pool:
            pool.submit(EventsWorker.instance().drain).result()
        EventsWorker.set_client_override(None)


def result_or_error(state: Any) -> Any:
    """What a finished flow returned or raised. In a notebook `state.result` gives a coroutine."""
    return state.result(raise_on_failure=False, _sync=True)


def error_of_attempt(state: Any) -> object:
    """What a task raised, from the state that its retry condition is given."""
    return state.data


def offer_result(task_context: Any, key: str, result: object) -> None:
    """Put a result where the task is about to look for a cached one."""
    task_context.result_store.write(result, key)
