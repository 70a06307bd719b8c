"""Studies of other models or truths share no random numbers."""

import numpy as np

import bayes_uq as uq


def test_studies_of_other_truths_and_other_data_are_independent(sine):
    def estimates(data, mean):
        options = {"methods": ["laplace"], "replicates": 100, "draws": 200, "at": {"x": [2]}, "cores": 1}
        table = uq.simulate(uq.Model("y ~ x", data), "coverage", mean=mean, sd=1, **options).replicates
        return table["estimate"][table["quantity"] == table["quantity"].iloc[0]].to_numpy()

    runs = [estimates(sine, "x"), estimates(sine, "2 * x"), estimates(sine.assign(x=sine.x * 1.01), "x")]
    assert np.abs(np.corrcoef(runs)[np.triu_indices(3, 1)]).max() < 4 / np.sqrt(100)
    assert np.array_equal(runs[0], estimates(sine, "x"))
