"""What a wheel holds, what it declares, and how little scoring needs."""

import ast
import shutil
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import distribution, packages_distributions
from itertools import chain
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from benchmarks.reasons import additive_world, study
from tests.pipeline import train

ROOT = Path(__file__).parents[2]
FOLDERS = ("betterworld", "data", "flows", "schemas", "tasks")


def test_a_wheel_holds_every_source_file_and_nothing_outside_its_own_package(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, tmp_path / folder, symlinks=True, ignore=ignored)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    sources = {
        path.relative_to(tmp_path).as_posix().removeprefix("betterworld/")
        for folder in FOLDERS
        for path in (tmp_path / folder).rglob("*")
        if path.is_file()
    }
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True, capture_output=True)
    with zipfile.ZipFile(next((tmp_path / "dist").glob("*.whl"))) as wheel:
        shipped = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert shipped == {f"betterworld/{name}" for name in sources}


def test_every_library_that_is_imported_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = [*project["dependencies"], *chain(*project["optional-dependencies"].values())]
    declared = {Requirement(line).name for line in lines} | {"betterworld"}
    sources = (path for folder in FOLDERS for path in (ROOT / folder).rglob("*.py"))
    nodes = [node for path in sources for node in ast.walk(ast.parse(path.read_bytes()))]
    imported = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    imported += [name.name for node in nodes if isinstance(node, ast.Import) for name in node.names]
    libraries = {name.split(".")[0] for name in imported} - sys.stdlib_module_names
    homes = packages_distributions()
    assert {canonicalize_name(homes[name][0]) for name in libraries} <= declared


def with_their_needs(names):
    for name in names:
        yield (found := distribution(name))
        needs = map(Requirement, found.requires or ())
        yield from with_their_needs(
            need.name for need in needs if not need.marker or need.marker.evaluate({"extra": ""})
        )


def test_a_model_scores_with_only_numpy_polars_pydantic_and_lightgbm(tmp_path):
    for library in with_their_needs(["numpy", "polars", "pydantic", "lightgbm"]):
        for top in {file.parts[0] for file in library.files} - {"..", "__pycache__"}:
            if not (tmp_path / top).exists():
                (tmp_path / top).symlink_to(library.locate_file(top))
    (tmp_path / "betterworld").symlink_to(ROOT / "betterworld")
    people = additive_world(0, 1_500)[0]
    keys = study(people) | {"model": {"monotone": {"debt": "down"}}}
    keys["transformation"] = {"kind": "selection_parity", "by": ["sex"], "ratio": 0.95}
    run = train(keys, tmp_path / "run", audited=False)
    in_batch = run.score(people[:50], reasons=3).row(7)
    script = f"""
import betterworld
one = betterworld.load({str(run.folder / "model")!r}).score({people.row(7, named=True)}, reasons=3)
assert one.row(0) == {in_batch}
"""
    script += """
import importlib.util, sys, betterworld, polars as pl
assert not any(map(importlib.util.find_spec, ["pandera", "pyarrow", "filelock", "prefect"]))
for sort in "trees", "custom-correction":
    scores = betterworld.load(f"models/{sort}/model").score(pl.read_parquet("models/rows.parquet"))
    expected = pl.read_parquet(f"models/{sort}/scores.parquet")
    assert (scores["better_world_score"] - expected["better_world_score"]).abs().max() < 1e-9
assert betterworld.load("store").score(pl.read_csv("rows.csv")).height == 40
assert not any(".fitting" in name for name in sys.modules)
"""
    ended = subprocess.run(
        [sys.executable, "-S", "-c", f"import sys; sys.path[0] = {str(tmp_path)!r}\n{script}"],
        cwd=ROOT / "tests/fixtures/format-1",
        capture_output=True,
        text=True,
    )
    assert ended.returncode == 0, ended.stderr
