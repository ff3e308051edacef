"""Set up a run's scratch folder and its threads or Dask workers, checking their code and access."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache, partial
from secrets import token_bytes

from betterworld.core.errors import BetterworldError, listing
from betterworld.flows.runtime.cluster import Cluster, cluster_at
from betterworld.flows.versions import versions
from betterworld.store.bucket import Bucket
from betterworld.store.files import AnyPath, stamp_of
from betterworld.store.scratch import local_workspace, scratch_prefix
from betterworld.store.storage import Storage
from betterworld.store.workspace import Workspace, put

_COMPUTING = ("lightgbm", "numpy", "polars", "pyarrow", "scipy")
_SHARE_TMPDIR = "set TMPDIR to a disk that they share"


@contextmanager
def workspace_on(
    dask: str | None,
    store: Storage | None,
    warn: Callable[[str], None],
    progress: Callable[[str], None] = lambda _: None,
    *,
    has_parts: bool = True,
) -> Iterator[Workspace]:
    """Yield a scratch workspace on threads or Dask, in `store` or the system's temporary folder.

    Dask workers read and write their own files of rows there, if all can. Otherwise `warn` is
    called, and the files' bytes are sent to them. That check is skipped unless `has_parts`.
    """
    with ExitStack() as stack:
        work = replace(stack.enter_context(local_workspace(store)), progress=progress)
        if dask is None:
            yield work
            return
        prefix = stack.enter_context(scratch_prefix(store)) if isinstance(store, Bucket) else None
        cluster = stack.enter_context(cluster_at(dask, work.folder))
        _require_this_release(cluster, warn)
        if fault := has_parts and _out_of_reach(cluster, prefix or work.folder):
            cure = "give them keys for it" if prefix else "mount it for them, as this user"
            warn(
                f"{fault} reach {store.name() if store else work.folder.parent}, so every row "
                f"passes through this process. To scale out, {cure if store else _SHARE_TMPDIR}."
            )
        shared, sees = has_parts and not fault, cache(partial(_all_see, cluster, warn))
        yield replace(
            work,
            map=cluster.map,
            prefix=prefix if shared else None,
            shared=shared,
            workers_see=sees,
        )


def _require_this_release(cluster: Cluster, warn: Callable[[str], None]) -> None:
    """Refuse a scheduler or a worker with other code. The scheduler unpickles each task too."""

    # Being local, this travels as code, and so runs where betterworld is not installed.
    def installed() -> dict[str, str]:
        from importlib.util import find_spec

        if not find_spec("betterworld"):
            return {}
        try:
            from betterworld.flows.versions import versions
        except ImportError:
            return {"code": "older"}
        return versions()

    found = {"the scheduler": cluster.client.run_on_scheduler(installed)}
    for address, theirs in cluster.on_each_worker(installed).items():
        # One that has just died gives no answer, and will be given no work.
        if isinstance(theirs, dict):
            found[f"worker {address}"] = theirs
    ours = versions()
    if wrong := [who for who, theirs in found.items() if theirs.get("code") != ours["code"]]:
        problem = "another release" if any(found[who] for who in wrong) else "not installed"
        raise BetterworldError(
            f"In {cluster.name}, betterworld is {problem} on {listing(wrong, 3)}. Install this "
            f"very release ({ours['betterworld']}) on the scheduler and every worker, and restart "
            "them."
        )
    del found["the scheduler"]
    if unlike := [n for n in _COMPUTING if any(v.get(n) != ours.get(n) for v in found.values())]:
        warn(
            f"Some workers have other versions of {listing(unlike)}, so results may differ a "
            "little from those of threads. Install the same versions everywhere."
        )


def _out_of_reach(cluster: Cluster, root: AnyPath) -> str | None:
    """Which workers cannot both read and write here, in words, or None if all can."""
    probe = put(root, token_bytes(16))
    answers = cluster.on_each_worker(partial(_echo, root, probe))
    return _those_who_cannot([answer == probe for answer in answers.values()])


def _echo(root: AnyPath, digest: str) -> str:
    return put(root, (root / digest).read_bytes())


def _all_see(cluster: Cluster, warn: Callable[[str], None], location: str) -> bool:
    here, there = stamp_of(location), cluster.on_each_worker(partial(stamp_of, location))
    if fault := _those_who_cannot([stamp == here for stamp in there.values()]):
        warn(f"{fault} see {location}, so this process reads the input for them.")
    return not fault


def _those_who_cannot(able: list[bool]) -> str | None:
    return None if all(able) else f"{able.count(False):,} of {len(able):,} Dask workers cannot"
