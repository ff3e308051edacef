import json
import os
import signal
import sys
from functools import partial

import httpx
import polars as pl
import pytest

import betterworld
from tests.operations.lending import applicants, current, manifest, newest, start, write_study
from tests.operations.services import eventually, free_ports, running

PREFECT = [sys.executable, "-m", "prefect"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """A whole Prefect server, with its scheduler: a client for it, and settings for children."""
    from prefect.client.base import PrefectHttpxSyncClient

    home, (port,) = tmp_path_factory.mktemp("prefect"), free_ports(1)
    environment = {k: v for k, v in os.environ.items() if k != "PREFECT_API_AUTH_STRING"} | {
        "PREFECT_HOME": str(home),
        "PREFECT_API_URL": f"http://127.0.0.1:{port}/api",
        "PREFECT_RUNNER_POLL_FREQUENCY": "1",
        "PREFECT_WORKER_QUERY_SECONDS": "1",
        "PREFECT_SERVER_SERVICES_SCHEDULER_RECENT_DEPLOYMENTS_LOOP_SECONDS": "1",
    }
    command = [*PREFECT, "server", "start", "--host", "127.0.0.1", "--port", port, "--no-ui"]
    url = environment["PREFECT_API_URL"]
    with (
        running(command, home / "log", env=environment),
        # Unlike a plain client, Prefect's asks again while the server's SQLite file is busy.
        PrefectHttpxSyncClient(base_url=url, trust_env=False, timeout=60) as api,
    ):
        health = partial(httpx.get, f"{url}/health", trust_env=False)
        eventually(lambda: health().is_success, home / "log", [httpx.HTTPError])
        yield api, environment


@pytest.fixture
def deploy(server, cli, tmp_path, monkeypatch):
    from prefect.settings import PREFECT_API_URL, temporary_settings

    api, environment = server
    monkeypatch.chdir(tmp_path)

    def deployed(name, *arguments):
        with temporary_settings({PREFECT_API_URL: environment["PREFECT_API_URL"]}):
            ended = cli(*arguments, "--name", name)
        assert (ended.code, ended.err) == (0, "")
        return next(d for d in api.post("/deployments/filter").json() if d["name"] == name)

    return deployed


def finished(api, deployment, log):
    run = api.post(f"/deployments/{deployment['id']}/create_flow_run", json={}).json()["id"]

    def ended():
        found = api.get(f"/flow_runs/{run}").json()
        return found["state"]["type"] in ("COMPLETED", "FAILED", "CRASHED") and found

    return eventually(ended, log)


def artifacts(api, run):
    chosen = {"artifacts": {"flow_run_id": {"any_": [run["id"]]}}}
    return {a["key"]: a["data"] for a in api.post("/artifacts/filter", json=chosen).json()}


def test_a_worker_publishes_a_good_run_fails_a_drifted_one_monitors_and_scores(
    server, deploy, tmp_path
):
    (api, environment), store, log = server, tmp_path / "store", tmp_path / "log"
    write_study(tmp_path, applicants())
    timing = ("--cron", "0 2 29 2 *", "--timezone", "Europe/Paris")
    training = deploy("a", "deploy", "study.toml", "--out", "store", *timing)
    (schedule,) = (entry["schedule"] for entry in training["schedules"])
    assert (schedule["cron"], schedule["timezone"]) == timing[1::2]

    with running([*PREFECT, "worker", "start", "--pool", "betterworld"], log, env=environment):
        places = ("store", "table.parquet", "--out", "scores.parquet")
        scoring = deploy("b", "deploy-score", *places)
        good = finished(api, training, log)
        assert good["state"]["name"] == "Completed", log.read_text()
        shown = artifacts(api, good)
        assert shown["betterworld-verdict"].startswith("# Published")
        assert json.loads(shown["betterworld-cohorts"])[0]["Cohort"] == "everyone"
        published = current(store)

        write_study(tmp_path, applicants(shift=1.5))
        held = finished(api, training, log)
        assert (held["state"]["type"], held["state"]["name"]) == ("FAILED", "HeldBack")
        assert "outcome rate" in held["state"]["message"]
        assert "past the limit" in artifacts(api, held)["betterworld-changes"]
        assert current(store) == published != newest(store).name

        later = ("store", "table.parquet", "--out", "watched")
        watched = finished(api, deploy("c", "deploy-monitor", *later), log)
        assert (watched["state"]["type"], watched["state"]["name"]) == ("FAILED", "Miscalibrated")
        assert artifacts(api, watched)["betterworld-monitor-verdict"].startswith("# Failed")
        assert manifest(tmp_path / "watched")["run"] == published

        assert finished(api, scoring, log)["state"]["name"] == "Completed", log.read_text()
    assert "HeldBackError: The outcome rate" in log.read_text()
    expected = betterworld.load(store).score(applicants(shift=1.5))
    assert pl.read_parquet(tmp_path / "scores.parquet").equals(expected)


def test_a_schedule_made_by_serve_fires_and_deploy_resumes_it(server, deploy, tmp_path):
    (api, environment), store, log = server, tmp_path / "store", tmp_path / "log"
    study, every_five_seconds = write_study(tmp_path, applicants()), "* * * * * */5"
    command = ["serve", study, "--out", store, "--cron", every_five_seconds, "--name", "served"]
    with running([sys.executable, "-m", "betterworld", *command], log, env=environment) as process:
        chosen = {
            "deployments": {"name": {"any_": ["served"]}},
            "flow_runs": {"state": {"type": {"any_": ["COMPLETED"]}}},
        }
        run, *_ = eventually(lambda: api.post("/flow_runs/filter", json=chosen).json(), log)
        assert run["auto_scheduled"]
        assert manifest(store / "runs" / current(store))["gate"]["passed"]
        process.send_signal(signal.SIGTERM)
        process.wait(60)
    assert api.get(f"/deployments/{run['deployment_id']}").json()["paused"]
    deployed = deploy("served", "deploy", study, "--out", store, "--cron", "0 2 29 2 *")
    assert (deployed["paused"], len(deployed["schedules"])) == (False, 1)


def test_a_wrong_schedule_or_zone_is_bad_input(study, tmp_path, cli):
    for option, value in (("--cron", "nightly"), ("--timezone", "Paris")):
        ended = cli("deploy", study, "--out", tmp_path, option, value)
        assert ended.code == 2
        assert value in ended.err


def test_serve_refuses_to_wait_for_ever_with_no_server(study, tmp_path):
    process = start("serve", study, "--out", tmp_path, "--cron", "0 2 * * *", own_server=True)
    _, err = process.communicate()
    assert process.returncode == 2
    assert "prefect server start" in err


def test_deploying_again_resumes_the_schedule_and_keeps_what_an_operator_set(
    server, deploy, study, tmp_path
):
    api, command = server[0], ("deploy", study, "--out", tmp_path / "store")
    first = deploy("again", *command, "--cron", "0 2 29 2 *", "--pool", "nightly")
    address = f"/deployments/{first['id']}"
    settings = {
        "tags": ["risk"],
        "description": "Ask the risk team.",
        "job_variables": {"env": {"DO_NOT_TRACK": "1", "AWS_PROFILE": "risk"}, "working_dir": "/"},
        "work_pool_name": "nightly",
        "work_queue_name": "urgent",
        "pull_steps": [{"prefect.deployments.steps.set_working_directory": {"directory": "/"}}],
    }
    api.patch(address, json={**settings, "paused": True, "concurrency_limit": 2})
    api.patch(f"{address}/schedules/{first['schedules'][0]['id']}", json={"active": False})
    api.post(f"{address}/schedules", json=[{"schedule": {"cron": "0 3 29 2 *"}}])

    def crons(deployment):
        return sorted(s["schedule"]["cron"] for s in deployment["schedules"] if s["active"])

    second = deploy("again", *command, "--cron", "0 4 29 2 *", "--dask", 2)
    assert {key: second[key] for key in settings} == settings
    assert (second["paused"], second["global_concurrency_limit"]["limit"]) == (False, 2)
    assert (crons(second), second["parameters"]["dask"]) == (["0 3 29 2 *", "0 4 29 2 *"], "2")
    assert crons(deploy("again", *command)) == ["0 3 29 2 *"]
    # Now there is none of ours, and the operator's has no slug, as Prefect's commands make them.
    assert crons(deploy("again", *command, "--cron", "0 5 29 2 *")) == ["0 3 29 2 *", "0 5 29 2 *"]


def test_a_pool_of_containers_takes_an_image_and_no_other_does(server, deploy, study, cli):
    from prefect.settings import PREFECT_API_URL, temporary_settings

    (api, environment), command = server, ("deploy", study, "--out", "s3://risk/models")
    template = {
        "job_configuration": {"image": "{{ image }}", "env": "{{ env }}"},
        "variables": {"properties": {"image": {"type": "string"}, "env": {"type": "object"}}},
    }
    api.post(
        "/work_pools/", json={"name": "boxes", "type": "docker", "base_job_template": template}
    )
    with temporary_settings({PREFECT_API_URL: environment["PREFECT_API_URL"]}):
        assert "--image" in cli(*command, "--pool", "boxes").err
        assert cli(*command, "--pool", "unmade", "--image", "risk:1").code == 2
    for options in (("--pool", "boxes", "--image", "risk:1"), ()):
        assert deploy("boxed", *command, *options)["job_variables"]["image"] == "risk:1"


def test_a_wrong_key_is_not_taken_for_a_silent_server(prefect_server, study, tmp_path, cli):
    from prefect.settings import PREFECT_API_AUTH_STRING, temporary_settings

    with temporary_settings({PREFECT_API_AUTH_STRING: "me:hunter2"}):
        ended = cli("deploy", study, "--out", tmp_path / "store")
    assert "refused the key" in ended.err
    assert "hunter2" not in ended.err
