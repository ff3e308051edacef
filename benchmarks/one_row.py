"""Time the scoring of one person, beside LightGBM's own `predict` on the same pandas row.

python -m benchmarks.one_row MODEL TABLE.parquet [MODEL TABLE.parquet ...]
"""

import sys
import time
import warnings

import lightgbm
import numpy as np
import polars as pl

import betterworld

PEOPLE, ROUNDS = 100, 5


def main():
    warnings.simplefilter("ignore", betterworld.BetterworldWarning)
    print("| Model | Columns | LightGBM | A pandas row | A mapping |\n|---|---|---|---|---|")
    for path, table in zip(sys.argv[1::2], sys.argv[2::2], strict=True):
        model = betterworld.load(path)
        people = pl.read_parquet(table, columns=list(model.columns)).head(5_000).to_pandas()
        booster, features = peer(people, model)
        chosen = np.random.default_rng(0).choice(len(people), PEOPLE)
        rows = [features.iloc[[place]] for place in chosen]
        ours = [people.iloc[[place]] for place in chosen]
        calls = (
            (lambda row, booster=booster: booster.predict(row, num_threads=1), rows),
            (model.score, ours),
            (model.score, people.iloc[chosen].to_dict("records")),
        )
        # The three take turns, so that a busy moment falls on them alike.
        rounds = [[seconds(*call) for call in calls] for _ in range(ROUNDS)]
        theirs, *own = np.median(rounds, axis=0) * 1_000
        cells = " | ".join(f"{each:.2f} ms ({each / theirs:.2f}×)" for each in own)
        print(f"| {path} | {people.shape[1]} | {theirs:.2f} ms | {cells} |")


def peer(people, model):
    """LightGBM's default hundred trees, fitted to our scores, with text as pandas categories."""
    scores = model.score(people)
    for name in people.select_dtypes(exclude="number"):
        people[name] = people[name].astype("category")
    features = people.drop(columns=[name for name in scores.columns if name in people])
    trained = lightgbm.Dataset(features, scores["real_world_score"].to_numpy())
    return lightgbm.train({"objective": "cross_entropy", "verbose": -1}, trained), features


def seconds(function, rows):
    """Processor time for each row."""
    start = time.process_time()
    for row in rows:
        function(row)
    return (time.process_time() - start) / len(rows)


if __name__ == "__main__":
    main()
