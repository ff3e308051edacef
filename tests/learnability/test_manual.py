"""The examples in docs/corrections.md, as they are printed."""

import re
from pathlib import Path

import pytest

from betterworld.schemas.study.loading import KINDS

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/corrections.md").read_text("utf-8")
DATA = f"[data]\npath = '{ROOT / 'data/adult.parquet'}'\noutcome = 'income'\nfavourable = '>50K'\n"


def blocks(language):
    return re.findall(f"```{language}\n(.*?)```", PAGE, re.DOTALL)


@pytest.mark.parametrize("section", blocks("toml"), ids=lambda text: text.split("\n")[1])
def test_each_example_gets_the_verdict_that_it_states(section, cli, tmp_path):
    for source in blocks("python"):
        (tmp_path / source.split()[1]).write_text(source, "utf-8")
    (tmp_path / "study.toml").write_text(DATA + section, "utf-8")
    ended = cli("check", tmp_path / "study.toml")
    if "# check: no" in section:
        assert (ended.code, [ended.out]) == (3, blocks("text"))
    else:
        assert (ended.code, ended.out[:14]) == (0, "Learnable: yes")


def test_every_kind_and_key_is_on_the_page():
    names = {*KINDS, *(key for kind in KINDS.values() for key in kind.model_fields)}
    assert [name for name in names if f"`{name}`" not in PAGE] == []
