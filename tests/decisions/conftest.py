import pytest

from docs.examples.lending.simulate import applicants


@pytest.fixture(scope="session")
def loans():
    return applicants(4_000)


@pytest.fixture
def study(loans, tmp_path):
    """`study(table, data={...})` gives the lender's study, with these keys added to sections."""

    def made(table=loans, **changes):
        table.write_parquet(path := tmp_path / "loans.parquet")
        keys = {
            "data": {
                "path": str(path),
                "outcome": "defaulted",
                "favourable": False,
                "score": "pd",
                "score_is": "unfavourable",
            },
            "transformation": {"kind": "statistical_parity", "by": ["group"]},
            "decision": {"share": 0.7, "gain": "margin", "loss": "exposure"},
        }
        for section, more in changes.items():
            merged = None if more is None else keys.get(section, {}) | more
            keys[section] = merged and {k: v for k, v in merged.items() if v is not None}
        return {section: given for section, given in keys.items() if given is not None}

    return made
