import pytest

from betterworld import InputError
from betterworld.schemas.study.contradictions import contradictions
from betterworld.schemas.study.loading import load_study

SOME = {"where": {"group": "B"}}
PARITY = {"kind": "statistical_parity", "by": ["group"]}
CUSTOM = {"kind": "custom", "object": "rules.py:boost"}


def study(transformation=PARITY, **worldview):
    return load_study(
        {
            "data": {"path": "none", "outcome": "y", "favourable": 1},
            "transformation": transformation,
            "worldview": {"belief": "wysiwyg", "reason": "A test."} | worldview,
        }
    )


def beliefs_contradicted(transformation, **keys):
    studies = (study(transformation, belief=belief) for belief in ("wysiwyg", "structural_bias"))
    return [
        s.worldview.belief for s in studies if contradictions(s.worldview, s.transformation, **keys)
    ]


@pytest.mark.parametrize(
    ("transformation", "contradicted"),
    [
        (PARITY, ["wysiwyg"]),
        ({"kind": "affine", "intercept": 0.2, "slope": 0.8} | SOME, ["wysiwyg"]),
        ({"kind": "identity"}, ["structural_bias"]),
        (PARITY | {"strength": 0}, ["structural_bias"]),
        ({"kind": "affine", "intercept": 0, "slope": 1} | SOME, ["structural_bias"]),
        ({"kind": "odds_ratio", "ratio": 1} | SOME, ["structural_bias"]),
        ({"kind": "affine", "intercept": 0.2, "slope": 0.8}, ["wysiwyg", "structural_bias"]),
        ({"kind": "random_assignment"} | SOME, ["wysiwyg", "structural_bias"]),
    ],
)
def test_a_correction_is_set_against_each_belief(transformation, contradicted):
    assert beliefs_contradicted(transformation) == contradicted


def test_custom_code_is_judged_by_what_it_does():
    assert beliefs_contradicted(CUSTOM, moves={"A": 0.0, "B": 0.1}) == ["wysiwyg"]
    assert beliefs_contradicted(CUSTOM, moves={"A": 0.0, "B": 0.0}) == ["structural_bias"]
    assert beliefs_contradicted(CUSTOM) == []


def test_nothing_contradicts_a_worldview_that_was_not_stated():
    assert contradictions(None, study().transformation) == []


def test_only_construct_columns_are_kept_from_the_model():
    stated = study(construct_columns="need", observed_columns="cost")
    assert stated.worldview.columns == ("need",)
    assert {"need", "cost"} <= set(stated.mentioned_columns)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"belief": "equal"}, "worldview.belief: should be 'wysiwyg', 'structural_bias' or 'all"),
        ({"reason": " "}, "worldview.reason: this is empty"),
        ({"construct": ["need"]}, 'Did you mean "construct_columns"'),
        ({"construct_columns": "a", "observed_columns": "a"}, "tested against itself"),
        ({"observed_columns": [f"x{i}" for i in range(41)]}, "at most 40"),
    ],
)
def test_a_badly_stated_worldview_is_refused_with_the_cure(keys, message):
    with pytest.raises(InputError, match=message):
        study(**keys)
