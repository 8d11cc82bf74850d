"""Parquet in, Parquet out, on a local cluster whose workers have far less memory than the data.

python -m benchmarks.cluster [--rows 100000000] [--memory 1GB]
"""

import argparse
import resource
import tempfile
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

from benchmarks.common import best_time, measure
from snorkel_amcl import AMCLLabelModel

N_SOURCES, PARTITION_ROWS = 20, 250_000  # Dask reads these in pairs.


def write_partition(number, folder):
    rng = np.random.default_rng(number)
    gold = rng.integers(2, size=PARTITION_ROWS, dtype=np.int8)
    columns = {"gold": gold, "known": np.where(rng.random(len(gold)) < 1e-5, gold, -1)}
    for source, accuracy in enumerate(np.linspace(0.6, 0.85, N_SOURCES)):
        draw = rng.random(PARTITION_ROWS, np.float32)
        vote = np.where(draw < 0.3 * accuracy, gold, 1 - gold)
        columns[f"rule_{source}"] = np.where(draw < 0.3, vote, -1).astype(np.int64)
    pd.DataFrame(columns).to_parquet(folder / f"{number:05}.parquet")


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000_000)
    parser.add_argument("--memory", default="1GB", help="each of the two workers' limit")
    args = parser.parse_args()
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        tempfile.TemporaryDirectory() as scratch,
        LocalCluster(n_workers=2, memory_limit=args.memory, **settings) as cluster,
        Client(cluster) as client,
    ):
        folder = Path(scratch, "votes")
        folder.mkdir()
        client.gather(
            client.map(write_partition, range(args.rows // PARTITION_ROWS), folder=folder)
        )
        data = dd.read_parquet(folder)
        votes, model = data.drop(columns=["gold", "known"]), AMCLLabelModel(classes=["ham", "spam"])
        print(f"{args.rows:,} rows × {N_SOURCES} sources: {args.rows * N_SOURCES * 8 / 1e9:.0f} GB")

        def timed(name, work):
            print(f"{name}: {best_time(work, tries=1)[0]:.0f} s", flush=True)

        timed("only reading", lambda: votes.sum().compute())
        timed("fit with labels", lambda: model.fit(votes, Y_train=data.known, progress_bar=False))
        timed("fit", lambda: model.fit(votes, progress_bar=False))
        timed("probabilities", lambda: model.predict_proba(votes).to_parquet(f"{scratch}/probs"))
        labels = model.predict(votes, tie_break_policy="random")
        timed("labels", lambda: labels.to_frame().to_parquet(f"{scratch}/labels"))
        first = data.get_partition(0).compute()
        error = measure(model.predict_proba(first[votes.columns]), first.gold)["error"]
        print(f"error on the first partition: {error:.1f}%")
        workers = list(client.run(peak_megabytes).values())
        print(f"peak memory, MB: workers {workers}, client {peak_megabytes()}")


if __name__ == "__main__":
    main()
