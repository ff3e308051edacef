"""Faults in a study file, and the limits on what it may ask for."""

import tomllib
from copy import deepcopy
from typing import get_args

import numpy as np
import polars as pl
import pytest

from betterworld import InputError
from betterworld.core.cohorts import Cohorts
from betterworld.core.columns.coders import Categories
from betterworld.core.groups import Crossed
from betterworld.schemas.study import Study
from betterworld.schemas.study.loading import load_study
from betterworld.schemas.study.transformation import KINDS
from betterworld.schemas.study.variants import parse_vary, variants_of
from betterworld.sklearn import BetterWorldClassifier

DATA = '[data]\npath = "t.csv"\noutcome = "y"\n'
IDENTITY = '[transformation]\nkind = "identity"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (DATA + "holdot = 0.1\n" + IDENTITY, 'data.holdot: unknown key. Did you mean "holdout"?'),
        (DATA + IDENTITY + "[cohort]\n", 'cohort: unknown key. Did you mean "cohorts"?'),
        (DATA + "holdout = 25\n" + IDENTITY, "data.holdout: should be less than 1, not 25."),
        (DATA, "transformation: this is required."),
        (DATA + '[transformation]\nkind = "afine"', 'Did you mean "affine"?'),
        (DATA + '[transformation]\nkind = "odds_ratio"', "transformation.ratio: this is required."),
        (DATA + IDENTITY + "[calibration]\nalpha = nan", "calibration.alpha: should be a finite"),
        (DATA + "[transformation", "is not a study file"),
    ],
)
def test_a_fault_names_its_key_and_the_cure(text, message, tmp_path):
    (tmp_path / "study.toml").write_text(text)
    with pytest.raises(InputError) as raised:
        load_study(tmp_path / "study.toml")
    assert message in str(raised.value)


@pytest.mark.parametrize(
    "rest",
    [
        '[transformation]\nkind = "statistical_parity"\nby = "sex"',
        '[transformation]\nkind = "affine"\nintercept = 0.1\nslope = 0.9',
        '[transformation]\nkind = "custom"\nobject = "mine.py:lift"',
        IDENTITY + "[decision]\nshare = 0.5",
    ],
)
def test_a_correction_or_a_decision_needs_the_favourable_outcome(rest, tmp_path):
    (path := tmp_path / "study.toml").write_text(DATA + rest)
    with pytest.raises(InputError, match=r"data\.favourable: .*favourable = 0"):
        load_study(path)
    path.write_text(f"{DATA}favourable = 0\n{rest}")
    assert load_study(path).data.favourable == (0,)


def test_paths_are_relative_to_a_file_saved_as_windows_saves_it(tmp_path):
    (tmp_path / "study.toml").write_text(DATA + IDENTITY, "utf-8-sig", newline="\r\n")
    assert load_study(tmp_path / "study.toml").data.path == str(tmp_path / "t.csv")


def coders(columns, values):
    return tuple(Categories(f"c{n}", tuple(map(str, range(values)))) for n in range(columns))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Cohorts(coders(2, 1_000)), "1,002,001 cohorts; the limit is 100,000. Lower"),
        (lambda: Cohorts(coders(500, 2), depth=6), "the limit is 1,000. Lower cohorts.depth"),
        (lambda: Crossed(coders(3, 100)), "1,000,000 groups; the limit is 10,000"),
    ],
)
def test_too_many_cohorts_or_groups_are_refused_before_any_is_made(build, message):
    with pytest.raises(InputError, match=message):
        build()


def test_every_cohort_holds_the_people_that_its_name_says():
    people = pl.DataFrame(
        {"c0": ["0", "1", "1", "9"], "c1": ["1", "1", "0", "0"], "n": [1, 5, None, 7]}
    )
    cohorts = Cohorts(coders(2, 2), named={"high": "n > 4"})
    families = list(cohorts.memberships(cohorts.encode(people)))
    assert [[cohorts.names[f[row]] for f in families if f[row] >= 0] for row in (1, 2, 3)] == [
        ["everyone", "c0 = 1", "c1 = 1", "c0 = 1 & c1 = 1", "high"],
        ["everyone", "c0 = 1", "c1 = 0", "c0 = 1 & c1 = 0"],
        ["everyone", "c1 = 0", "high"],
    ]


@pytest.mark.parametrize("rule", ["n >", "n + 1", "n = 'many'", "n > AVG(n)", "SUM(n) > 1"])
def test_a_named_cohort_must_be_a_condition_on_one_row(rule):
    with pytest.raises(InputError, match=r"cohorts\.named\.odd"):
        Cohorts(named={"odd": rule}).encode(pl.DataFrame({"n": [1, 2, 3, 4]}))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (DATA.replace("t.csv", "~no-such-user/t.csv"), "data.path starts with the home folder"),
        (DATA.replace("t.csv", "t\\u0000.csv"), "data.path holds a null"),
        (DATA + "ignore = " + "[" * 5_000 + "]" * 5_000, "more than 16 deep"),
        (DATA + "ignore = " + "{a = " * 5_000, "more than 16 deep"),
        (DATA + "a." * 20_000 + "a = 1", "more than 16 deep"),
        (DATA + "[" + '"a" . ' * 20_000 + "a]", "more than 16 deep"),
        ("seed = " + "9" * 5_000 + "\n" + DATA, "limit of 64 bits"),
        (DATA + "favourable = 0x" + "f" * 100, "limit of 64 bits"),
        (DATA + "# " + "long " * 500_000, "over 2 MiB"),
        (DATA + "ignore = " + '"""\\' * 100_000, "is not a study file"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_study_past_a_limit_is_refused_in_a_few_words(text, message, tmp_path):
    (tmp_path / "study.toml").write_text(f"{text}\n{IDENTITY}")
    with pytest.raises(InputError, match=message) as raised:
        load_study(tmp_path / "study.toml")
    assert len(str(raised.value)) < 400


def test_dots_brackets_and_digits_in_names_and_comments_count_against_no_limit(tmp_path):
    name = "[a." * 40 + "9" * 500
    listed = f"""ignore = ["\\"{name}", '{name}', '''\n{name}'''] # {name}\n"""
    floats = f"missing = [{', '.join(['1.5'] * 40)}]\n"
    (tmp_path / "study.toml").write_text(DATA + listed + floats + IDENTITY)
    assert load_study(tmp_path / "study.toml").data.ignore == (f'"{name}', name)


def test_a_long_rule_is_refused_and_the_list_that_it_suggests_works():
    people = pl.DataFrame({"n": [-499, 500]})
    chain = " OR ".join(f"n = {-n}" for n in range(500))
    with pytest.raises(InputError, match=r"cohorts\.named\.many has .* the limit is 500.* IN "):
        Cohorts(named={"many": chain}).encode(people)
    listed = f"n IN ({', '.join(str(-n) for n in range(5_000))})"
    assert Cohorts(named={"many": listed}).encode(people).tolist() == [[0, -1]]


def _numeric_keys(model, path=()):
    """Each key that takes a number, found from the models so that no new key is missed."""

    def types(annotation):
        return [annotation, *(inner for part in get_args(annotation) for inner in types(part))]

    for name, field in model.model_fields.items():
        found = KINDS.values() if name == "transformation" else types(field.annotation)
        if bool not in found and (int in found or float in found):
            yield (*path, name), model
        for section in found:
            if hasattr(section, "model_fields"):
                yield from _numeric_keys(section, (*path, name))


def test_true_and_false_are_refused_for_every_numeric_key():
    required = {
        "transformation": {"kind": "identity"},
        "decision": {"threshold": 0.5},
        "worldview": {"belief": "wysiwyg", "reason": "It is measured well."},
        "data": {"path": "t.csv", "outcome": "y", "favourable": 1},
    }
    others = {"intercept": 0, "slope": 0, "by": "sex", "amount": 0.1, "ratio": 1, "object": "a:b"}
    keys = list(_numeric_keys(Study))
    assert {("seed",), ("gate", "max_auc_change"), ("transformation", "ratio")} <= dict(keys).keys()
    for (*sections, name), model in keys:
        for value in (True, False, np.True_):
            study = table = deepcopy(required)
            for section in sections:
                table = table.setdefault(section, {})
            if sections == ["transformation"]:
                table["kind"] = get_args(model.model_fields["kind"].annotation)[0]
                table |= {key: value for key, value in others.items() if key in model.model_fields}
            if name == "share":
                del table["threshold"]
            table[name] = value
            with pytest.raises(InputError, match="(\\.|: )".join([*sections, name])):
                load_study(study)


def test_true_is_refused_for_a_number_in_a_sweep_and_in_the_estimator():
    study = load_study(tomllib.loads(DATA + IDENTITY))
    with pytest.raises(InputError, match=r"cohorts\.depth: should be a number, not true"):
        variants_of(study, parse_vary(["cohorts.depth=2,true"]))
    for name in ("depth", "random_state"):
        with pytest.raises(InputError, match=f"^{name}: should be a number, not true"):
            BetterWorldClassifier(**{name: True}).fit(np.eye(4), [0, 1, 0, 1])
