import io
import json
import os
import shutil
from pathlib import Path
from uuid import uuid4

import boto3
import polars as pl
import pytest
from botocore.awsrequest import AWSResponse
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from deltalake import write_deltalake
from urllib3 import HTTPResponse

import betterworld
from betterworld.store import upkeep
from betterworld.store.bucket import Bucket
from betterworld.store.runs import open_run
from betterworld.store.scratch import scratch_prefix
from betterworld.store.storage import storage_at
from betterworld.tables.sources import list_files
from betterworld.tasks.finished import files_of
from tests.operations.clusters import cluster_in
from tests.operations.lending import applicants, write_study
from tests.operations.services import eventually, free_ports, running
from tests.pipeline import train
from tests.reading.tables import Ingested

KEY, SECRET = "key-made-for-this-test", "secret-made-for-this-test"


@pytest.fixture(scope="module")
def s3(prefect_server, tmp_path_factory):
    if not (weed := shutil.which("weed")):
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("The S3 tests need SeaweedFS: `weed` is not on PATH.")
    folder = tmp_path_factory.mktemp("s3")
    keys = [{"accessKey": KEY, "secretKey": SECRET}]
    user = {"name": "test", "credentials": keys, "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "users.json").write_text(json.dumps({"identities": [user]}))
    names = [f"{p}.port{g}" for p in ("s3", "master", "volume", "filer") for g in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    command = [
        *(weed, "server", "-s3", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"),
        *("-master.telemetry=false", "-s3.port.iceberg=0", "-s3.config=users.json"),
        *("-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock"),
        *("-master.volumeSizeLimitMB=64", "-volume.max=32", "-volume.minFreeSpace=0"),
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    with running(command, folder / "log", cwd=folder), pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{ports['s3.port']}")
        patch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        patch.setenv("AWS_ACCESS_KEY_ID", KEY)
        patch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
        client = boto3.Session().client("s3", config=Config(retries={"total_max_attempts": 1}))
        starting = (BotoCoreError, ClientError)
        eventually(lambda: client.create_bucket(Bucket="lender"), folder / "log", starting)
        eventually(lambda: client.put_object(Bucket="lender", Key="up"), folder / "log", starting)
        yield client


@pytest.fixture
def own_client(s3, monkeypatch):
    """The client that betterworld will use in this test alone, so that it can take hooks."""
    monkeypatch.setenv("AWS_APP_FOR_THIS_TEST", uuid4().hex)
    return storage_at("s3://lender")._client


def upload(s3, key, table):
    table.write_parquet(content := io.BytesIO())
    s3.put_object(Bucket="lender", Key=key, Body=content.getvalue())


def download(s3, key):
    return s3.get_object(Bucket="lender", Key=key)["Body"].read()


def test_a_store_and_its_input_on_s3_live_a_whole_life(s3, store, tmp_path, cli):
    upload(s3, "in/part-0.parquet", applicants().head(1_000))
    upload(s3, "in/part-1.parquet", applicants().tail(2_000))
    s3.put_object(Bucket="lender", Key="in/_SUCCESS")
    study, remote = write_study(tmp_path, path="s3://lender/in"), "s3://lender/models/a"
    said = [cli("run", study, "--out", remote) for _ in range(2)]
    assert [ended.code for ended in said] == [0, 0]
    second = open_run(remote)
    assert all(stage.cached for stage in second.manifest.stages.values())

    said.append(cli("score", remote, "s3://lender/in/*.parquet", "--out", "s3://lender/s.parquet"))
    scores = pl.read_parquet(download(s3, "s.parquet"))
    assert scores.equals(betterworld.load(store).score(applicants()))

    upload(s3, "in/part-1.parquet", applicants(2_000, shift=2))
    said.append(cli("run", study, "--out", remote))
    assert (said[-1].code, open_run(remote).id) == (4, second.id)
    first, _, held = (run["run"] for run in json.loads(cli("runs", remote, "--json").out)["runs"])
    assert (cli("promote", remote, held).code, open_run(remote).id) == (0, held)
    assert cli("prune", remote, "--keep", 0).out.splitlines() == [first, "Removed 1 run."]
    assert (cli("rollback", remote).code, open_run(remote).id) == (0, second.id)
    assert cli("verify", remote).code == 0

    keys = [found["Key"] for found in s3.list_objects_v2(Bucket="lender")["Contents"]]
    everything = b"".join(download(s3, key) for key in keys) + repr(said).encode()
    assert KEY.encode() not in everything
    assert SECRET.encode() not in everything

    key = f"models/a/runs/{second.id}/samples.parquet"
    s3.put_object(Bucket="lender", Key=key, Body=download(s3, key)[:-1] + b"?")
    ended = cli("verify", remote)
    assert ended.code == 4
    assert f"s3://lender/{key}" in ended.err


def test_a_run_that_loses_the_race_to_publish_is_judged_against_the_winner(
    s3, study, cli, monkeypatch
):
    from betterworld.tasks import publish

    remote, real = "s3://lender/models/b", publish.make_current
    first, second = (betterworld.run(study, remote, progress=False).id for _ in range(2))

    def after_a_rival(*arguments):
        if open_run(remote).id == second:
            upkeep.rollback(storage_at(remote))
        return real(*arguments)

    monkeypatch.setattr(publish, "make_current", after_a_rival)
    third = betterworld.run(study, remote, progress=False)
    assert open_run(remote).manifest.gate.compared_with == first
    listed = json.loads(cli("runs", remote, "--json").out)
    assert [run["run"] for run in listed["runs"]] == [first, second, third.id]
    assert [event["run"] for event in listed["history"]] == [first, second, first, third.id]


def test_a_conditional_write_holds_on_the_server_itself(s3, own_client):
    bucket = storage_at("s3://lender/models/c")
    assert bucket.swap("current.json", None, b"first")
    assert not bucket.swap("current.json", None, b"late")

    def rival(**_):
        s3.put_object(Bucket="lender", Key="models/c/current.json", Body=b"rival")

    own_client.meta.events.register("before-call.s3.PutObject", rival)
    assert not bucket.swap("current.json", b"first", b"late")
    assert bucket.read("current.json") == b"rival"


def test_an_upload_that_was_cut_short_is_no_run_and_is_pruned(s3, study, cli):
    remote, cut = "s3://lender/models/d", "20200101T000000.000Z-abcd"
    s3.put_object(Bucket="lender", Key=f"models/d/runs/{cut}/outcomes.parquet", Body=b"PAR1")
    assert cli("run", study, "--out", remote).code == 0
    assert cli("verify", remote).code == 0
    assert cut not in cli("runs", remote).out
    assert cut in cli("prune", remote).out


def test_wrong_keys_and_wrong_names_are_bad_input_and_are_not_quoted(s3, study, cli, monkeypatch):
    for address in ("s3://lender/absent.csv", "s3://absent/a.csv"):
        with pytest.raises(betterworld.InputError):
            list_files(address)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
    ended = cli("run", study, "--out", "s3://lender/models/e")
    assert ended.code == 2
    assert "hunter2" not in ended.err
    assert KEY not in ended.err


def answered(client, operation, status, code, when):
    """Answer some requests as AWS would, where the local server is more lenient."""

    def answer(request, **_):
        body = f"<Error><Code>{code}</Code></Error>" if request.method != "HEAD" else ""
        raw = HTTPResponse(io.BytesIO(body.encode()), preload_content=False)
        return AWSResponse(request.url, status, {}, raw) if when(request) else None

    client.meta.events.register(f"before-send.s3.{operation}", answer)


@pytest.fixture(scope="module")
def published(s3, tmp_path_factory):
    study = write_study(tmp_path_factory.mktemp("published"), path="s3://lender/train.parquet")
    upload(s3, "train.parquet", applicants())
    upload(s3, "later.parquet", applicants(seed=1))
    betterworld.run(study, "s3://lender/models/f", progress=False)
    return open_run("s3://lender/models/f")


def test_scores_replace_no_table_and_no_stored_file_on_s3(s3, published, cli):
    stored = f"models/f/runs/{published.id}/samples.parquet"
    for key in ("later.parquet", "train.parquet", stored):
        before, out = download(s3, key), f"s3://lender/{key}"
        ended = cli("score", "s3://lender/models/f", "s3://lender/later.parquet", "--out", out)
        assert (ended.code, download(s3, key)) == (2, before)


def test_a_scorer_need_not_list_the_bucket(s3, published, own_client, cli):
    present = [found["Key"] for found in s3.list_objects_v2(Bucket="lender")["Contents"]]

    def is_absent(request):
        return request.url.partition("/lender/")[2] not in present

    for operation in ("HeadObject", "GetObject", "ListObjectsV2"):
        answered(own_client, operation, 403, "AccessDenied", is_absent)
    for model in ("s3://lender/models/f", published.location):
        ended = cli("score", model, "s3://lender/later.parquet", "--out", "s3://lender/out/s.csv")
        assert (ended.code, ended.err) == (0, "")
    assert "s3:ListBucket" in cli("runs", "s3://lender/models/f").err


def test_monitor_keeps_a_history_on_s3_and_the_period_of_one_that_overtakes_it(
    s3, published, own_client, cli
):
    places = "s3://lender/models/f", "s3://lender/later.parquet", "--out", "s3://lender/watch"
    rivals = ["2"]

    def overtake(params, **_):
        if params["Key"] == "watch/history.parquet" and rivals:
            assert cli("monitor", *places, "--period", rivals.pop()).code == 0

    own_client.meta.events.register("before-parameter-build.s3.PutObject", overtake)
    assert cli("monitor", *places, "--period", "1").code == 0
    assert json.loads(download(s3, "watch/manifest.json"))["run"] == published.id
    history = pl.read_parquet(download(s3, "watch/history.parquet"))
    assert history.filter(cohort="everyone")["period"].to_list() == ["1", "2"]


def test_a_conflict_between_conditional_writes_is_tried_again(own_client):
    conflicts = iter([True, True])
    answered(
        own_client, "PutObject", 409, "ConditionalRequestConflict", lambda _: next(conflicts, 0)
    )
    bucket = storage_at("s3://lender/models/g")
    assert bucket.swap("current.json", None, b"first")
    assert bucket.read("current.json") == b"first"


def test_renewed_keys_are_used_and_an_expired_login_is_named(s3, tmp_path, monkeypatch):
    bucket, file = storage_at("s3://lender"), tmp_path / "credentials"
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(file))
    keys = f"[default]\naws_access_key_id = {KEY}\naws_secret_access_key = "
    file.write_text(keys + "stale")
    with pytest.raises(betterworld.InputError):
        bucket.read("up")
    file.write_text(keys + SECRET)
    assert bucket.read("up") == b""

    answered(bucket._client, "GetObject", 400, "ExpiredToken", lambda _: True)
    with pytest.raises(betterworld.InputError, match="Log in again"):
        bucket.read("up")
    file.write_text("[default]\ncredential_process = false")
    with pytest.raises(betterworld.InputError, match="Log in again"):
        bucket.read("up")


def test_a_question_mark_is_a_glob_and_emrs_markers_are_no_data(s3):
    parts = [f"emr/month=0{month}/day=1/part.parquet" for month in (1, 2)]
    for key in (*parts, "emr/month=01_$folder$", "emr/month=01/day=1_$folder$"):
        s3.put_object(Bucket="lender", Key=key)
    for address in ("s3://lender/emr", "s3://lender/emr/month=0?/day=1/*"):
        assert list_files(address) == [f"s3://lender/{key}" for key in parts]


def test_a_delta_table_and_the_columns_in_its_folder_names_are_read_from_s3(s3):
    parts = "year=2023/a.parquet", "year=2024/removed.parquet", "year=2024/b.parquet"
    for name in parts:
        pl.DataFrame({"repaid": [0, 1] * 10}).write_parquet(content := io.BytesIO())
        s3.put_object(Bucket="lender", Key=f"delta/{name}", Body=content.getvalue())
    actions = [*({"add": {"path": name}} for name in parts), {"remove": {"path": parts[1]}}]
    log = "\n".join(map(json.dumps, actions))
    s3.put_object(Bucket="lender", Key=f"delta/_delta_log/{0:020}.json", Body=log)
    assert Ingested("s3://lender/delta", features="year")["year"] == [2023] * 20 + [2024] * 20
    assert list_files("s3://lender/delta/year=2024") == [f"s3://lender/delta/{parts[2]}"]


def test_deltalake_reads_a_table_on_s3_with_the_keys_that_boto3_found(s3, tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    people = applicants(40)
    write_deltalake(tmp_path / "t", people.drop("income"))
    write_deltalake(tmp_path / "t", people, mode="append", schema_mode="merge")
    for file in filter(Path.is_file, (tmp_path / "t").rglob("*")):
        s3.upload_file(file, "lender", file.relative_to(tmp_path).as_posix())
    keys = tmp_path / "keys"
    keys.write_text(f"[default]\naws_access_key_id = {KEY}\naws_secret_access_key = {SECRET}")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(keys))
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    read = Ingested("s3://lender/t")
    assert read["income"].count(None) == 40
    assert read.table.equals(Ingested(tmp_path / "t").table)


def test_a_glob_lists_only_the_folders_that_it_can_match_and_iceberg_logs(s3, own_client):
    s3.create_bucket(Bucket="lake")
    for key in "a.parquet", "far/b.csv", "t/data/c.parquet", "t/metadata/v1.metadata.json":
        s3.put_object(Bucket="lake", Key=key)
    listed = []
    own_client.meta.events.register(
        "after-call.s3.ListObjectsV2",
        lambda parsed, **_: listed.extend(file["Key"] for file in parsed.get("Contents", ())),
    )
    assert list_files("s3://lake/*.parquet") == ["s3://lake/a.parquet"]
    assert listed == ["a.parquet"]
    assert list_files("s3://lake/f*/**/*.csv") == ["s3://lake/far/b.csv"]
    with pytest.raises(betterworld.InputError, match="Iceberg"):
        list_files("s3://lake/*/data/*.parquet")


def test_keys_that_s3_did_not_remove_are_reported_though_it_answers_200(s3, own_client):
    body = b"<DeleteResult><Error><Key>kept/a</Key><Code>AccessDenied</Code></Error></DeleteResult>"
    raw = HTTPResponse(io.BytesIO(body), preload_content=False)
    own_client.meta.events.register(
        "before-send.s3.DeleteObjects", lambda request, **_: AWSResponse(request.url, 200, {}, raw)
    )
    with (
        pytest.warns(betterworld.BetterworldWarning, match=r"not remove 1 file.*AccessDenied"),
        scratch_prefix(Bucket("s3://lender/kept")) as scratch,
    ):
        (scratch / "a").write_bytes(b"")


def test_workers_read_and_write_their_own_parts_on_s3(s3, tmp_path, cli, monkeypatch):
    monkeypatch.setattr("betterworld.tables.part_size.MOST_PART_ROWS", 400)
    table = applicants(1_800).with_columns(old=0.5)
    upload(s3, "wide/year=1/a.parquet", table.head(1_000))
    upload(s3, "wide/year=2/b.parquet", table.tail(800))
    study = write_study(tmp_path, path="s3://lender/wide/", data='score = "old"')
    on_threads = train(study, tmp_path / "threads").stages
    store, killed = "s3://lender/shared", "shared/.work/betterworld-run-20200101T000000.000Z-0000/a"
    s3.put_object(Bucket="lender", Key=killed)

    with cluster_in(tmp_path, workers=1) as cluster, monkeypatch.context() as patch:
        for transfer in ("put", "fetch"):
            patch.delattr(Bucket, transfer)
        for _ in range(2):
            ended = cli("run", study, "--out", store, "--dask", cluster.address)
            assert (ended.code, "cannot" in ended.err) == (0, False)
        scoring = ("score", store, "s3://lender/wide/", "--dask", cluster.address, "--out")
        assert cli(*scoring, "s3://lender/scored/").code == 0

        patch.undo()
        cluster.client.run(lambda: os.environ.update(AWS_SECRET_ACCESS_KEY="wrong"))
        locked_out = cli(*scoring, "s3://lender/sent/")
        assert "1 of 1 Dask workers cannot reach s3://lender/sent" in locked_out.err

    second = open_run(store).manifest
    assert second.gate.compared_with
    assert all(stage.cached for stage in second.stages.values())
    assert files_of(on_threads.values()).items() < second.files.items()
    assert cli("verify", store).code == 0
    assert storage_at(store).keys(".work") == []
    names = storage_at("s3://lender/scored").keys("")
    assert names == ["_SUCCESS", *(f"part-00000{number}.parquet" for number in range(5))]
    assert all(download(s3, f"scored/{name}") == download(s3, f"sent/{name}") for name in names)
