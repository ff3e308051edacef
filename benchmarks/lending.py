"""How the two estimators of an impact ratio fare when race is known only as a probability.

python -m benchmarks.lending [TABLES]
"""

import sys
import tempfile

import numpy as np
import polars as pl
from scipy.special import expit, logit

from betterworld.core.columns.coders import Categories
from betterworld.core.decisions.attributes import Attribute
from betterworld.core.decisions.candidates import Candidates
from betterworld.core.decisions.rule import Rule
from betterworld.core.decisions.table import Comparison
from betterworld.core.proxies import Proxy, WeightedRows
from tests.pipeline import train

ADDRESS = {"tells nothing more": 0.0, "also lowers the score": -0.8, "raises it": 0.6}
PROXIES = {"race": {"Black": "p_black", "White": "p_white"}}


def applicants(rows, seed=0, address=0.0, known=0, base=1.0):
    """Applicants with a calibrated probability of their race, and a true score in three scales.

    `address` is what living among Black neighbours adds to the logit. `true_race` is the truth,
    and `reported` has it for the first `known` people.
    """
    rng = np.random.default_rng(seed)
    chance = rng.beta(0.6, 1.4, rows)
    black = rng.random(rows) < chance
    income, tenure = rng.normal(-0.6 * black), rng.normal(-1.5 * black)
    truth = expit(base + income + address * (chance - 0.3))
    race = np.where(black, "Black", "White")
    return pl.DataFrame(
        {
            "income": income,
            "tenure": tenure,
            "age": rng.integers(18, 80, rows),
            "sex": rng.choice(["F", "M"], rows),
            "p_black": chance,
            "p_white": 1 - chance,
            "true_race": race,
            "reported": pl.Series(race).scatter(np.arange(known, rows), None),
            "probability": truth,
            "logit": logit(truth),
            "points": 600 + 30 * logit(truth),
            "repaid": (rng.random(rows) < truth).astype(np.int64),
        }
    )


def true_ratio(race, score, share=0.5):
    selected, black = np.asarray(score) > np.quantile(score, 1 - share), np.asarray(race == "Black")
    return selected[black].mean() / selected[~black].mean()


def estimates(table, known=None, share=0.5):
    """The row of `decisions` for Black applicants."""
    proxy = Proxy(Categories("race", ("Black", "White")), ("p_black", "p_white"), known)
    rows, attribute = WeightedRows.of([proxy], table), Attribute.of([proxy.coder])
    zeros = np.zeros(len(rows.share))
    batch = Candidates(
        {"audited": table["probability"].to_numpy()[rows.source]},
        [attribute.groups.assign(pl.DataFrame(rows.groups))],
        *(rows.share, 1 / rows.share, zeros > 0, zeros, zeros),
        share=rows.share,
        source=rows.source,
        truth=rows.truth,
    )
    compared = Comparison(
        ["audited"], [attribute], Rule(share=share), {"race": "White"}, {}, [proxy]
    )
    return compared.tables(lambda function: function(batch), 0.05)[0].row(1, named=True)


def world(address, tables, rows=20_000):
    """The mean estimates, and the share of tables in which each claim is made or holds."""
    large = applicants(2_000_000 if tables > 100 else 400_000, 10**6, address)
    truth, found = true_ratio(large["true_race"], large["probability"]), []
    for seed in range(tables):
        table = applicants(rows, seed, address, known=2_000)
        assumed, checked = estimates(table), estimates(table, "reported")
        found.append(
            {
                "truth": truth,
                "weighted": assumed["impact_ratio"],
                "linear": assumed["impact_linear"],
                "linear covers": assumed["linear_lower"] <= truth <= assumed["linear_upper"],
                "bracket covers": assumed["bracket_lower"] <= truth <= assumed["bracket_upper"],
                "claimed, 2,000 known": checked["bracket_lower"] is not None,
                "called miscalibrated": checked["bracket"] == "miscalibrated",
            }
        )
    return pl.DataFrame(found).mean().row(0, named=True)


def reached(seed, rows=20_000):
    """The true groups' ratio among new applicants, after `selection_parity` is asked for 0.8."""
    data = {"outcome": "repaid", "favourable": 1, "features": ["income", "tenure"]}
    study = {
        "data": data | {"path": applicants(rows, seed), "proxies": PROXIES},
        "transformation": {"kind": "selection_parity", "by": ["race"], "ratio": 0.8},
        "decision": {"share": 0.5},
    }
    later = applicants(100_000, seed + 10**6)
    with tempfile.TemporaryDirectory() as folder:
        scores = train(study, folder, audited=False).score(later.select("income", "tenure"))
    return true_ratio(later["true_race"], scores["better_world_score"])


if __name__ == "__main__":
    for name, address in ADDRESS.items():
        figures = world(address, int(sys.argv[1]) if sys.argv[1:] else 200)
        print(f"Address {name}:", {key: round(value, 3) for key, value in figures.items()})
    print("selection_parity, asked for 0.8:", np.round([reached(seed) for seed in range(10)], 3))
