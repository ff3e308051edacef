"""Storage on S3. The endpoint, region and keys come from boto3's own settings, never from ours."""

import os
import re
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

from betterworld.core.errors import InputError, counted

FROM_A_DATABASE = (
    "Query a database into a frame, or export it as Parquet: see docs/guides/your-stack.md."
)
_ADDRESS = re.compile(r"s3://(?P<bucket>[\w.-]+)(/(?P<prefix>.*))?")
_QUERY = re.compile(r"\?[\w.-]+=")
"""The start of a URL's query, which may hold a key. Any other "?" is part of a glob."""
_CONFLICT_DELAYS = (0.1, 0.4, 1.6)
_LOGIN_FILES = {
    "AWS_SHARED_CREDENTIALS_FILE": "~/.aws/credentials",
    "AWS_CONFIG_FILE": "~/.aws/config",
}


class AccessDeniedError(InputError):
    """S3 answered 403. It also does so for a missing key, to whoever may not list the bucket."""


class _ConflictError(OSError):
    """Two conditional writes met, and neither is known to have happened."""


def is_remote(location: str) -> bool:
    """Whether this is an S3 address. Any other address is refused unquoted: it may hold a key."""
    if not re.match(r"\w[\w+:]+://", location):
        return False
    if not _ADDRESS.fullmatch(location) or _QUERY.search(location):
        raise InputError(
            "An address must look like s3://bucket/path. Give keys and the endpoint through "
            "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL, or an AWS profile."
            + ("" if location.startswith("s3://") else f" {FROM_A_DATABASE}")
        )
    return True


def _aws_settings() -> tuple[object, ...]:
    """The cache key for the S3 client: the AWS_ variables, and when each AWS file last changed."""
    files = (Path(os.getenv(name, usual)).expanduser() for name, usual in _LOGIN_FILES.items())
    changed = (file.stat().st_mtime_ns if os.access(file, os.R_OK) else None for file in files)
    return (*(item for item in os.environ.items() if item[0].startswith("AWS_")), *changed)


@lru_cache(maxsize=1)
def _connection(_settings: tuple[object, ...]) -> tuple[Any, Any]:
    """A session and its S3 client. They are slow to make, so serve until the settings change."""
    import boto3

    session = boto3.Session()
    return session, session.client("s3")


def connection_settings() -> dict[str, str]:
    """boto3's endpoint, region and keys, so that another library reaches S3 in the same way."""
    session, client = _connection(_aws_settings())
    keys = session.get_credentials().get_frozen_credentials()
    endpoint = client.meta.endpoint_url
    settings = {
        "AWS_ACCESS_KEY_ID": keys.access_key,
        "AWS_SECRET_ACCESS_KEY": keys.secret_key,
        "AWS_SESSION_TOKEN": keys.token,
        "AWS_REGION": session.region_name or "us-east-1",
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ALLOW_HTTP": str(endpoint.startswith("http:")).lower(),
    }
    return {name: value for name, value in settings.items() if value}


class Bucket:
    """Storage on S3: reads, writes and lists objects by their keys under an `s3://` address."""

    def __init__(self, address: str) -> None:
        self.bucket, _, prefix = address.removeprefix("s3://").partition("/")
        self.prefix = prefix.strip("/")

    def name(self, key: str = "") -> str:
        return f"s3://{self.bucket}/{self._full(key)}".rstrip("/")

    def exists(self, key: str) -> bool:
        try:
            self.head(key)
        except FileNotFoundError:
            return False
        return True

    def children(self, key: str) -> list[str]:
        return sorted(name.removesuffix("/") for name in self.entries(key))

    def entries(self, key: str) -> list[str]:
        """The names one level below a key. A folder's ends in "/"."""
        return self._list(key, Delimiter="/")

    def keys(self, key: str) -> list[str]:
        """Every file below a key, relative to it."""
        return self._list(key)

    @contextmanager
    def open(self, key: str, **arguments: str) -> Iterator[IO[bytes]]:
        found = self._call("get_object", key, **arguments)
        with closing(found["Body"]) as body, self._explained(key):
            yield body

    def read(self, key: str, start: int = 0, stop: int | None = None) -> bytes:
        """A file, or its bytes from `start` up to `stop`."""
        span = f"bytes={start}-{'' if stop is None else stop - 1}"
        with self.open(key, **({"Range": span} if start or stop else {})) as file:
            return file.read()

    def head(self, key: str) -> tuple[int, str]:
        """A file's size and its ETag."""
        found = self._call("head_object", key)
        return found["ContentLength"], found["ETag"]

    def copy(self, source: str, key: str) -> None:
        """Copy the S3 object at `source` to `key` on the server, without downloading it."""
        self._call("copy_object", key, CopySource=source.removeprefix("s3://"))

    def fetch(self, key: str, path: Path) -> None:
        with self.open(key) as body, path.open("wb") as file:
            shutil.copyfileobj(body, file, 1 << 20)

    def put(self, path: Path, key: str) -> None:
        with path.open("rb") as file, self._explained(key):
            self._client.upload_fileobj(file, self.bucket, self._full(key))

    def write(self, key: str, content: bytes, sources: Iterable[str] = ()) -> None:
        """Write an object. Who may read it is the bucket's policy, whatever its `sources`."""
        self._call("put_object", key, Body=content)

    def swap(self, key: str, old: bytes | None, new: bytes) -> bool:
        """Write a key only if it still holds `old`, where None stands for no file."""
        for delay in _CONFLICT_DELAYS:
            with suppress(_ConflictError):
                return self._swap_once(key, old, new)
            time.sleep(delay)
        return self._swap_once(key, old, new)

    def _swap_once(self, key: str, old: bytes | None, new: bytes) -> bool:
        try:
            condition = {"IfNoneMatch": "*"}
            if old is not None:
                found = self._call("get_object", key)
                with closing(found["Body"]) as body, self._explained(key):
                    if body.read() != old:
                        return False
                condition = {"IfMatch": found["ETag"]}
            self._call("put_object", key, Body=new, **condition)
        except FileNotFoundError:
            return False
        except FileExistsError:
            # When an answer is lost, boto3 asks again and meets its own first write.
            return self.read(key) == new
        return True

    def remove(self, key: str) -> None:
        self._call("delete_object", key)

    def remove_tree(self, key: str) -> None:
        for name in sorted(self.keys(key), key=lambda name: name != "manifest.json"):
            self.remove(f"{key}/{name}")

    def clear(self) -> None:
        """Delete every object under this prefix, in no order, a thousand with each request."""
        names = [{"Key": self._full(name)} for name in self.keys("")]
        failed = []
        with self._explained(""):
            for start in range(0, len(names), 1_000):
                doomed = {"Objects": names[start : start + 1_000], "Quiet": True}
                # S3 answers 200, and lists the keys that it did not remove.
                answer = self._client.delete_objects(Bucket=self.bucket, Delete=doomed)
                failed += answer.get("Errors", ())
        if failed:
            raise OSError(
                f"S3 did not remove {counted(len(failed), 'file')} in {self.name()} "
                f"({failed[0].get('Code')}). Check that s3:DeleteObject is allowed there."
            )

    def locked(self) -> AbstractContextManager[None]:
        """Do nothing: S3 has no lock that a killed holder gives up, so `swap` settles races."""
        return nullcontext()

    @property
    def _client(self) -> Any:
        return _connection(_aws_settings())[1]

    def _full(self, key: str) -> str:
        return "/".join(filter(None, (self.prefix, key)))

    def _call(self, operation: str, key: str, **arguments: Any) -> Any:
        with self._explained(key):
            call = getattr(self._client, operation)
            return call(Bucket=self.bucket, Key=self._full(key), **arguments)

    def _list(self, key: str, **arguments: str) -> list[str]:
        top = f"{self._full(key).removesuffix('/')}/".lstrip("/")
        names = []
        with self._explained(key):
            pages = self._client.get_paginator("list_objects_v2")
            for page in pages.paginate(Bucket=self.bucket, Prefix=top, **arguments):
                names += [f["Key"] for f in page.get("Contents", ()) if f["Key"][-1] != "/"]
                names += [f["Prefix"] for f in page.get("CommonPrefixes", ())]
        return sorted(name.removeprefix(top) for name in names)

    @contextmanager
    def _explained(self, key: str) -> Iterator[None]:
        """Turn botocore's errors into short ones of ours, since its text can quote a key or URL."""
        try:
            from botocore import exceptions
        except ImportError:
            raise InputError('S3 needs the extra "s3": reinstall with [s3].') from None
        name = self.name(key)
        cure = "Check the bucket's name, and AWS_ACCESS_KEY_ID or the AWS profile."
        login = "The AWS login has expired or failed. Log in again, or renew the keys."
        try:
            yield
        except exceptions.ClientError as error:
            code = error.response["Error"].get("Code", "")
            status = error.response["ResponseMetadata"].get("HTTPStatusCode", 500)
            if code in ("NoSuchKey", "404"):
                raise FileNotFoundError(f"There is nothing at {name}.") from None
            if status == 409:
                raise _ConflictError(f"Others keep writing to {name}. Try again.") from None
            if status == 412:
                raise FileExistsError(f"{name} was changed by another writer.") from None
            if code in ("ExpiredToken", "InvalidToken", "TokenRefreshRequired"):
                raise InputError(f"S3 refused {name} ({code}). {login}") from None
            if code in ("AccessDenied", "403"):
                raise AccessDeniedError(
                    f"S3 refused {name} ({code}). Check the path, the keys and their permissions: "
                    "without s3:ListBucket, S3 also says this of a file that is not there."
                ) from None
            if status < 500 and status not in (408, 429) and code != "RequestTimeout":
                raise InputError(f"S3 refused {name} ({code}). {cure}") from None
            raise OSError(f"S3 failed on {name} ({code}). Try again.") from None
        except (
            exceptions.NoCredentialsError,
            exceptions.PartialCredentialsError,
            exceptions.ProfileNotFound,
            exceptions.ParamValidationError,
        ) as error:
            raise InputError(f"Cannot ask S3 for {name} ({type(error).__name__}). {cure}") from None
        except exceptions.BotoCoreError as error:
            # By name, since each release of botocore adds ways to log in.
            if re.search("SSO|Login|Token|Credential", kind := type(error).__name__):
                raise InputError(f"Cannot ask S3 for {name} ({kind}). {login}") from None
            raise OSError(
                f"Cannot reach {name} ({kind}). Check the network and AWS_ENDPOINT_URL."
            ) from None
