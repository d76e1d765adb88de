"""The point estimates of a vote table by pandas, crowd-kit, statsmodels and krippendorff. `analyze.py` runs this."""

import json
import sys
import time

import krippendorff
import pandas as pd
from crowdkit.aggregation import DawidSkene, MajorityVote
from statsmodels.stats.inter_rater import fleiss_kappa


def point_estimates(path):
    votes = pd.read_csv(path, dtype=str).rename(columns={"item": "task", "observer": "worker"})
    tallies = votes.groupby(["task", "label"]).size().unstack(fill_value=0)
    # From the tallies, since a pivot of items by observers would be much slower.
    votes["allies"] = votes.groupby(["task", "label"])["label"].transform("size") - 1
    votes["others"] = votes.groupby("task")["label"].transform("size") - 1
    observers = votes.groupby("worker")[["allies", "others"]].sum()
    three = votes[["task", "worker", "label"]]
    return {
        "mean_agreement": observers["allies"].sum() / observers["others"].sum(),
        "fleiss_kappa": fleiss_kappa(tallies.to_numpy()),
        "krippendorff_alpha": krippendorff.alpha(value_counts=tallies.to_numpy(), level_of_measurement="nominal"),
        "label_counts": len(votes.groupby(["worker", "label"]).size()),
        "pluralities": len(MajorityVote().fit_predict(three)),
        "estimates": len(DawidSkene().fit_predict(three)),
    }


if __name__ == "__main__":
    start = time.perf_counter()
    figures = point_estimates(sys.argv[1])
    print(json.dumps(figures | {"seconds": time.perf_counter() - start}))
