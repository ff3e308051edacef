"""Put a finished run into a store, and make it the current one if it passed the gate."""

from betterworld.schemas.manifest import Manifest
from betterworld.store.folder import Folder
from betterworld.store.history import make_current
from betterworld.store.runs import MANIFEST
from betterworld.store.storage import Storage
from betterworld.store.workspace import Workspace


def publish(work: Workspace, store: Storage, manifest: Manifest, pointer: bytes | None) -> bool:
    """Store a run. If it passed the gate, it replaces the current run, which `pointer` names.

    Returns False, and stores nothing, if another run has become current since the gate decided.
    Only a store on S3, which has no lock, lets that happen.
    """
    key = f"runs/{manifest.run}"
    _put_run(work, store, manifest, key)
    if not manifest.gate.passed or make_current(store, manifest.run, pointer, "publish"):
        return True
    store.remove_tree(key)
    return False


def _put_run(work: Workspace, store: Storage, manifest: Manifest, key: str) -> None:
    """Store a run's files, so that nobody finds its manifest without all the others."""
    if isinstance(store, Folder):
        files = {**manifest.files, MANIFEST: work.put(manifest.sealed())}
        store.put_tree({name: work.folder / digest for name, digest in files.items()}, key)
    else:
        work.copy_to(store, {f"{key}/{name}": digest for name, digest in manifest.files.items()})
        store.write(f"{key}/{MANIFEST}", manifest.sealed())
