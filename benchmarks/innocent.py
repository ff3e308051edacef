"""Count the ordinary batches of held-out rows that scoring refuses, which should be none.

    python -m benchmarks.innocent [FOLDER_OF_TABLES]

Each table gains a postcode column. The batches are the rows with each value that 1% of them hold,
the 1% and 10% at each end of each number, and runs of 1 and of 30 rows.
"""

import sys
import tomllib
import warnings
from importlib.resources import files
from pathlib import Path

import numpy as np
import polars as pl

import betterworld
from benchmarks.cases import STUDIES, _read
from betterworld.schemas.study.loading import load_study
from betterworld.sklearn import BetterWorldClassifier


def batches(rows):
    for column in rows:
        for value, count in column.alias("value").value_counts().iter_rows():
            if count >= len(rows) / 100:
                yield f"{column.name} = {value}", rows.filter(column.eq_missing(value))
        for share in (0.01, 0.1) if column.dtype.is_numeric() else ():
            for end in (rows.bottom_k, rows.top_k):
                yield f"{end.__name__} {column.name}", end(int(share * len(rows)), by=column)
    for size in (1, 30):
        for some in rows.head(100 * size).iter_slices(size):
            yield f"a run of {size}", some


def main(folders):
    warnings.simplefilter("ignore", betterworld.BetterworldWarning)
    for file in sorted(STUDIES.glob("*.toml")):
        keys = tomllib.loads(file.read_text())
        found = [path for folder in folders if (path := folder / keys["data"]["path"]).exists()]
        if not found:
            continue
        keys["data"]["path"] = str(found[0])
        table, features, cohorts = _read(load_study(keys))
        random = np.random.default_rng(0)
        postcodes = pl.Series("postcode", [f"P{n}" for n in random.zipf(1.3, len(table))])
        people, held = table.select(features).hstack([postcodes]), random.random(len(table)) < 0.2
        codes = keys["data"].get("categorical", ())
        estimator = BetterWorldClassifier(cohorts=cohorts, categorical=codes)
        model = estimator.fit(people.filter(~held), table["outcome"].filter(~held)).scorer_
        tried, refused = 0, []
        for tried, (name, some) in enumerate(batches(people.filter(held)), 1):  # noqa: B007
            try:
                model.score(some)
            except betterworld.InputError as error:
                refused.append(f"\n  {name}: {str(error)[:300]}")
        print(f"{file.stem}: {len(refused)} of {tried} refused{''.join(refused)}", flush=True)


if __name__ == "__main__":
    main([Path(str(files("betterworld.data"))), *map(Path, sys.argv[1:])])
