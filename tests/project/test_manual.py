"""The manual describes the product as it is."""

import re
from pathlib import Path

import pytest

from betterworld.schemas.study import Study
from betterworld.schemas.study.loading import KINDS
from docs.build_artifacts import PAGE, page

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def test_the_artifacts_page_is_what_the_schemas_say():
    assert PAGE.read_text("utf-8") == page(), "Run python docs/build_artifacts.py"


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_every_link_leads_somewhere(path):
    for file, heading in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", path.read_text("utf-8")):
        target = path.parent / file if file else path
        assert target.exists(), file
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]


def test_every_study_key_is_in_the_manual():
    manual, schema = "".join(path.read_text("utf-8") for path in PAGES), Study.model_json_schema()
    keys = {key for section in schema["$defs"].values() for key in section["properties"]}
    assert [key for key in (*keys, *KINDS) if not re.search(rf"`(\w+\.)?{key}\b", manual)] == []
