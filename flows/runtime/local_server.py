"""A private Prefect server on loopback, run as a script. It ends when its standard input closes,
which the system does for it even if its parent is killed. It prints its port once it is ready."""

import asyncio
import gc
import os
import shutil
import socket
import sys
import threading
from pathlib import Path


def main() -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    # Collecting garbage while importing takes a fifth of the start, and finds none.
    gc.disable()
    asyncio.run(_serve())


def _end_with_parent() -> None:
    sys.stdin.read()
    shutil.rmtree(Path.cwd(), ignore_errors=True)
    os._exit(0)


async def _serve() -> None:
    import uvicorn
    from prefect.server.api.server import create_app
    from prefect.server.database import provide_database_interface
    from sqlalchemy.schema import CreateIndex, CreateTable

    # A database that lasts for one run needs today's tables, not seconds of migrations.
    database = provide_database_interface()
    async with (await database.engine()).begin() as connection:
        for table in database.Base.metadata.tables.values():
            await connection.execute(CreateTable(table))
            for index in table.indexes:
                await connection.execute(CreateIndex(index, if_not_exists=True))

    # Without its lifespan the server runs no scheduler, recorder or telemetry.
    config = uvicorn.Config(create_app(ephemeral=True), lifespan="off", log_level="error")
    gc.freeze()
    gc.enable()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        print(listener.getsockname()[1], flush=True)
        await uvicorn.Server(config).serve([listener])


if __name__ == "__main__":
    main()
