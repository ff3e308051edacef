"""Reach the Prefect server that the user has configured, or start a private one for a while."""

import logging
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

from betterworld.core.errors import BetterworldError, InputError
from betterworld.flows.runtime.prefect_internals import without_events

_PATIENCE = 10
"""Seconds to wait for a server's first answer."""


class Server:
    """Context manager that starts a private Prefect server, unless one is configured.
    It starts on entry, to overlap the caller's slow imports. Call `connect` after those."""

    def __enter__(self) -> "Server":
        with ExitStack() as stack:
            self._secret = f"betterworld:{token_hex(16)}"
            self._child = None
            if not os.environ.get("PREFECT_API_URL"):
                self._home = Path(stack.enter_context(_scratch()))
                self._child = stack.enter_context(_child(self._home, self._secret))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        from httpx import HTTPError

        self._stack.close()
        if isinstance(error, HTTPError):
            raise BetterworldError(
                f"The Prefect server failed during the run ({type(error).__name__}). The store is "
                "intact, and `betterworld runs` shows whether the run reached it."
            ) from None

    def import_prefect(self) -> None:
        self._stack.enter_context(imported_prefect(quiet=True))

    def connect(self) -> None:
        from prefect import settings
        from prefect.context import FlowRunContext

        if FlowRunContext.get():
            return
        if url := settings.get_current_settings().api.url or os.environ.get("PREFECT_API_URL"):
            # The variable counts even if it was set after Prefect had read its settings.
            self._stack.enter_context(_with_setting(settings.PREFECT_API_URL, url))
            if self._child:
                self._child.kill()
            require_server()
            return
        assert self._child is not None
        assert self._child.stdout is not None
        if not (port := self._child.stdout.readline().strip()):
            last_words = (self._home / "server.log").read_text().strip().splitlines()[-1:]
            raise BetterworldError(
                f"The local Prefect server did not start: {''.join(last_words)}. Check that the "
                "temporary folder has room, or set PREFECT_API_URL to a running server."
            )
        private: dict[Any, Any] = {
            settings.PREFECT_API_URL: f"http://127.0.0.1:{int(port)}/api",
            settings.PREFECT_API_AUTH_STRING: self._secret,
            settings.PREFECT_LOCAL_STORAGE_PATH: self._home / "results",
            settings.PREFECT_LOGGING_TO_API_ENABLED: False,
            settings.PREFECT_CLIENT_MAX_RETRIES: 1,
            settings.PREFECT_CLIENT_CSRF_SUPPORT_ENABLED: False,
            settings.PREFECT_CLIENT_SERVER_VERSION_CHECK_ENABLED: False,
        }
        direct = ",".join(filter(None, ["127.0.0.1", os.getenv("no_proxy", os.getenv("NO_PROXY"))]))
        self._stack.enter_context(_environment({"no_proxy": direct}))
        self._stack.enter_context(settings.temporary_settings(private))
        self._stack.enter_context(without_events())


def require_server() -> None:
    """Raise a one-line error, quickly, unless a Prefect server is configured and answers."""
    import httpx
    from prefect import get_client, settings

    if not (url := settings.get_current_settings().api.url):
        raise InputError(
            "A schedule needs a Prefect server that stays up. Start one with `prefect server "
            "start`, and set PREFECT_API_URL to the address that it prints."
        )
    try:
        with (
            _with_setting(settings.PREFECT_CLIENT_MAX_RETRIES, 1),
            get_client(sync_client=True, httpx_settings={"timeout": _PATIENCE}) as client,
        ):
            client.hello()
    except (httpx.HTTPError, httpx.InvalidURL, RuntimeError) as error:
        # Only the host is quoted, since the rest of an address can hold a password.
        server = f"The Prefect server at {urlsplit(url).netloc.rpartition('@')[2]}"
        if isinstance(error, httpx.HTTPStatusError) and error.response.status_code in (401, 403):
            raise BetterworldError(
                f"{server} refused the key: it is missing, wrong or expired. Set PREFECT_API_KEY "
                "for Prefect Cloud, or PREFECT_API_AUTH_STRING for your own server."
            ) from None
        raise BetterworldError(
            f"{server} does not answer ({type(error).__name__}). Start it, or correct or unset "
            "PREFECT_API_URL."
        ) from None


@contextmanager
def imported_prefect(quiet: bool) -> Iterator[None]:
    """Import Prefect with its analytics off. If quiet, the program's own logging is left alone,
    and Prefect's stays off the terminal unless PREFECT_LOGGING_LEVEL asks for it."""
    wanted = not quiet or "PREFECT_LOGGING_LEVEL" in os.environ
    root, ours = logging.getLogger(), logging.getLogger("prefect")
    handlers, level, propagate, silence = root.handlers[:], root.level, ours.propagate, None
    with _environment({"DO_NOT_TRACK": os.environ.get("DO_NOT_TRACK", "1")}):
        import prefect.main  # noqa: F401

        if not wanted:
            root.handlers, ours.propagate = handlers, False
            root.setLevel(level)
            ours.addHandler(silence := logging.NullHandler())
        try:
            yield
        finally:
            ours.propagate = propagate
            if silence:
                ours.removeHandler(silence)


def _with_setting(setting: Any, value: object) -> AbstractContextManager[object]:
    """Change a setting only if it differs: Prefect takes a sixth of a second to copy them."""
    from prefect.settings import temporary_settings

    return nullcontext() if setting.value() == value else temporary_settings({setting: value})


def _scratch() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="betterworld-prefect-", ignore_cleanup_errors=True)


@contextmanager
def _child(home: Path, secret: str) -> Iterator["subprocess.Popen[bytes]"]:
    environment = {
        **{name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")},
        "DO_NOT_TRACK": "1",
        "PREFECT_HOME": str(home),
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "PREFECT_SERVER_API_AUTH_STRING": secret,
    }
    with (
        (home / "server.log").open("wb") as log,
        subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("local_server.py")],
            cwd=home,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            # Ctrl-C must not reach it before the flow has told it of the interruption.
            start_new_session=True,
        ) as child,
    ):
        try:
            yield child
        finally:
            child.kill()


@contextmanager
def _environment(changes: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in changes if name in os.environ}
    os.environ.update(changes)
    try:
        yield
    finally:
        for name in changes:
            os.environ.pop(name, None)
        os.environ.update(before)
