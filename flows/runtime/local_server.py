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

from betterworld.flows.runtime.prefect_internals import create_database, server_app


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

    await create_database()
    # Without its lifespan the server runs no scheduler, recorder or telemetry.
    config = uvicorn.Config(server_app(), lifespan="off", log_level="error")
    gc.freeze()
    gc.enable()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        # Otherwise each answer waits 40 ms for the client to acknowledge its first packet.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        print(listener.getsockname()[1], flush=True)
        await uvicorn.Server(config).serve([listener])


if __name__ == "__main__":
    main()
