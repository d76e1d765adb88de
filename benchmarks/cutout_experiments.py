"""The paper's three experiments on the demo's simulated study or on the mitosis set.

python -m benchmarks.cutout_experiments demo|mitosis default|paper [REPETITIONS]
"""

import sys

from benchmarks.cutout_data import training_data
from cytoquorum.analysis.cutouts.study import consensus_experiment, other_experiment
from cytoquorum.analysis.cutouts.tables import method, readable_scores
from cytoquorum.commands._cutouts import print_table


def main(name, features, repetitions="50"):
    data = training_data(name, features)
    for experiment in ("consensus", "observers", "label-noise"):
        if experiment == "consensus":
            summary = consensus_experiment(data).summary
        else:
            summary = other_experiment(experiment, data, repetitions=int(repetitions))
        print(f"\n{name}, {features} features, {experiment}. {method(summary)}")
        print_table(*readable_scores(summary))


if __name__ == "__main__":
    main(*sys.argv[1:])
