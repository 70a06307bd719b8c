"""Weights, statistics, names and generated quantities, as other tools write them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import bayes_uq as uq

FILES = Path(__file__).parent / "files"
CHAIN = np.repeat([1, 2, 3, 4], 1000)


def normal(seed, rows=4000):
    return np.random.default_rng(seed).normal(size=rows)


def table(seed=0, **columns):
    return pd.DataFrame({"mu": normal(seed), "chain": CHAIN, **columns})


def shifts(grade):
    rows = grade.parameter_evidence.query("measure == 'mean shift' and not quantity.str.endswith('direction')")
    return rows.set_index("quantity")["value"]


def tree(groups):
    return xr.DataTree.from_dict({name: xr.Dataset(group) for name, group in groups.items()})


def by_chain(values):
    return ("chain", "draw"), np.reshape(values, (4, -1))


TILT = 0.7 * normal(0)  # turns Normal(0, 1) into Normal(0.7, 1)
WEIGHTED = {
    "posterior's": table(**{".log_weight": TILT - 900}),
    "without chains": table(log_weight=TILT).drop(columns="chain"),
    "plain": table(**{".weight": np.exp(TILT)}),
    "normalised": table(weight=np.exp(TILT) / np.exp(TILT).sum()),
    "counts of repeats": table(**{".weight": np.random.default_rng(1).poisson(np.exp(TILT))}),
    "in sample_stats": tree({"posterior": {"mu": by_chain(normal(0))}, "sample_stats": {"log_weight": by_chain(TILT)}}),
}


@pytest.mark.parametrize("kind", WEIGHTED)
def test_weights_are_honoured(kind):
    fit = uq.read_draws(WEIGHTED[kind])
    row = uq.summary(fit).loc["mu"]
    assert fit.model.parameter_names == ("mu",)
    assert abs(row["mean"] - 0.7) < 4 * row["mean_mcse"] < 0.2
    assert float(fit.datatree["posterior"]["mu"].mean()) == pytest.approx(row["mean"])
    assert uq.grade(table(1), WEIGHTED[kind]).parameters == "shifted"
    assert uq.grade(WEIGHTED[kind], table(mu=normal(1) + 0.7)).parameters == "agrees"


def test_the_errors_of_weighted_draws_match_their_scatter():
    fits = [uq.read_draws({"mu": normal(seed), ".log_weight": 0.9 * normal(seed)}) for seed in range(100)]
    means, errors = np.array([(fit.draws.mean(), fit.error(fit.draws)[0]) for fit in fits]).T
    assert abs(np.log(means.std() / np.sqrt(np.mean(errors**2)))) < 4 / np.sqrt(2 * 100)


def test_a_weighted_reference_claims_no_more_effective_draws_than_its_weights_leave():
    figures = {check.name: check.value for check in uq.read_draws(WEIGHTED["plain"]).checks}
    assert figures["bulk ESS"] < 1.1 * figures["effective draws under the weights"] < 0.75 * 4000


def test_weights_on_a_few_draws_fail_the_reference():
    for reference in (table(log_weight=4 * normal(0)), table(log_weight=4 * normal(0)).drop(columns="chain")):
        result = uq.compare_draws(table(1), reference)
        assert result.grades["draws"].parameters == "not assessable"
        assert "effective draws under the weights" in repr(result)


def test_a_column_called_weight_is_a_parameter_or_is_asked_about():
    ours, theirs = (table(seed, weight=np.exp(normal(seed + 5) / 3)) for seed in (0, 1))
    assert set(shifts(uq.grade(ours, theirs)).index) == {"mu", "weight"}
    for values in (normal(2), 70 + normal(2)):
        assert uq.read_draws(table(weight=values)).model.parameter_names == ("mu", "weight")
    for action in (lambda: uq.read_draws(ours), lambda: uq.grade(table(1), ours)):
        with pytest.raises(uq.InputError, match=r"Rename it '\.weight'"):
            action()
    assert "weight" in shifts(uq.grade(ours.rename(columns={"weight": "b_weight"}), theirs))


@pytest.mark.parametrize("weights", [-np.ones(4000), np.zeros(4000), np.where(CHAIN > 1, 1, np.nan)])
def test_impossible_weights_are_refused(weights):
    with pytest.raises(uq.InputError, match="must be finite, 0 or more"):
        uq.read_draws(table(**{".weight": weights}))


ONCE, WALK = np.arange(4000) == 7, normal(3).cumsum()
TURING = {"iteration": np.tile(np.arange(501, 1501), 4), "lp": normal(4), "n_steps": 3.0, "is_accept": 1.0}
TURING |= {"logjoint": normal(4), "step_size": CHAIN / 7, "nom_step_size": CHAIN / 7, "tree_depth": 2.0}
TURING |= {"hamiltonian_energy": normal(5), "numerical_error": 0.0}


@pytest.mark.parametrize(
    ("columns", "problem"),
    [
        ({"divergent__": 1 * ONCE}, "divergences 1"),
        ({"energy__": WALK}, "E-BFMI"),
        ({"treedepth__": 3 + 7 * ONCE}, "saturated trees 1"),
        ({"diverging": np.where(ONCE, "TRUE", "FALSE")}, "divergences 1"),
        ({"diverging": False, "energy": WALK}, "E-BFMI"),
        (TURING | {"numerical_error": 1.0 * ONCE}, "divergences 1"),
        (TURING | {"hamiltonian_energy": WALK}, "E-BFMI"),
    ],
)
@pytest.mark.parametrize("dropped", [[], ["chain"]])
def test_a_tables_statistics_can_fail_the_reference(columns, problem, dropped, tmp_path):
    table(**columns).drop(columns=dropped).to_csv(tmp_path / "draws.csv", index=False)
    result = uq.compare_draws(table(1), tmp_path / "draws.csv")
    assert result.grades["draws"].parameters == "not assessable"
    assert problem in repr(result)


@pytest.mark.parametrize(
    "reference",
    [
        table(**TURING),
        table(**TURING).sort_values("mu"),
        table(divergent__=0, treedepth__=3 + 8 * ONCE),
        table(divergent__=0).drop(columns="chain"),
        table(X=np.arange(4000), step=np.tile(np.arange(0, 5000, 5), 4)),
        table(draw=np.tile(np.arange(1000), 4)).set_index(["chain", "draw"]),
        pd.DataFrame(normal(0).reshape(-1, 4), columns=[f"{chain}.mu" for chain in "1234"]),
    ],
)
def test_bookkeeping_is_no_parameter(reference):
    assert uq.read_draws(reference).model.parameter_names == ("mu",)
    assert uq.grade(table(1), reference).parameters == "agrees"


def test_a_parameter_may_have_the_name_of_a_statistic():
    assert uq.read_draws(table(energy=normal(1), lp=normal(2))).model.parameter_names == ("mu", "energy", "lp")


def test_several_rows_for_one_draw_are_refused():
    with pytest.raises(uq.InputError, match="'draw' repeats within a chain"):
        uq.read_draws(table(draw=np.tile(np.arange(500).repeat(2), 4), i=np.arange(4000) % 2))


@pytest.fixture(scope="module")
def line():
    priors = {"*": "Normal(0, 5)", "sigma": "HalfNormal(3)"}
    return uq.fit(uq.Model("y ~ x", pd.read_csv(FILES / "line.csv"), priors=priors), draws=8000)


@pytest.mark.parametrize("pattern", ["brms.csv", "coda.csv", "rstan-array.csv", "rstan-?.csv"])
def test_one_run_of_brms_in_each_of_rs_forms(pattern, line):
    files = sorted(FILES.glob(pattern))
    fit, grade = uq.read_draws(files), uq.grade(line, files)
    assert fit.theta.shape == (4, 400, 4) and fit.traits.exact and fit.passed
    written = pd.read_csv(FILES / "brms.csv")["sigma"]
    np.testing.assert_allclose(fit.parameters["sigma"], written, rtol=1e-3)
    rows = grade.parameter_evidence.query("measure == 'mean shift'")
    assert (rows["value"].abs() < 4 * rows["error"]).all() and (rows["error"] < 0.07).all()
    assert "b_Intercept" in shifts(grade) and "Intercept" not in shifts(grade)
    assert "Intercept" in shifts(uq.grade(files, FILES / "brms.csv"))


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (
            ["Intercept", "g[T.c-d]", "log(x)", "I(x ** 2)", "poly(z, 2)[1]", "t[T.True]", "C(k)[T.q]", "g[T.c-d]:x"],
            ["b_Intercept", "b_gcMd", "b_logx", "b_IxE2", "b_polyz21", "b_tTRUE", "b_factorkq", "b_x:gcMd"],
        ),
        (["Intercept", "alpha", "sigma_x", "a:b"], ["b_Intercept", "shape", "b_sigma_x", "b_a.b"]),
        (["Intercept[q]", "x[q]", "x[r]"], ["b_muq_Intercept", "b_muq_x", "b_mur_x"]),
        (["Intercept", "g[T.b]", "I(x ** 2)"], ["(Intercept)", "gb", "I(x^2)"]),
        (["g[T.b]", "g[T.c]"], ["g[b]", "g[c]"]),
        (["m[0, 0]", "m[1, 0]", "m[0, 1]", "m[1, 1]"], ["m.1.1.", "m.2.1.", "m.1.2.", "m.2.2."]),
    ],
)
def test_coefficients_are_matched_across_spellings(ours, theirs):
    one, other = ({name: j + normal(j, 50) for j, name in enumerate(names)} for names in (ours, theirs))
    assert shifts(uq.grade(one, dict(reversed(other.items())))).to_dict() == dict.fromkeys(theirs, 0)


def test_names_that_only_look_alike_are_not_matched():
    one = table(**{"v[1]": normal(1), "shape": normal(2), "b_Intercept": normal(3)})
    assert list(shifts(uq.grade(one, table(v1=normal(1), alpha=normal(2)))).index) == ["mu"]


MATRIX = 10 * np.arange(9).reshape(3, 3) + normal(0, 3600).reshape(4, 100, 3, 3)


@pytest.mark.parametrize(
    "labels",
    [
        {},
        {"to": list("abc"), "from": list("abc")},
        {"to": list("abc"), "from": list("xyz")},
        {"to": ["a, 1", "b", "c"]},
    ],
)
def test_axes_are_matched_by_their_names(labels):
    array = xr.DataArray(MATRIX, dims=("chain", "draw", "from", "to"), coords=labels)
    turned = array.transpose("to", "chain", "from", "draw").isel(to=[2, 0, 1] if labels else [0, 1, 2])
    result = uq.compare_draws(*(tree({"posterior": {"m": each}}) for each in (turned, array)))
    np.testing.assert_array_equal(*(fit.draws for fit in result.fits.values()))
    assert result.reference.draws.shape == (400, 9)
    assert "The axes of 'm' come in another order" in " ".join(result.model.notes)


def test_a_labelled_axis_keeps_its_labels_when_another_is_matched_by_position():
    one = {f"m[{i}, {g}]": MATRIX[..., i, j].ravel() for i in range(3) for j, g in enumerate("abc")}
    other = {f"m[{g}, {i + 1}]": one[f"m[{i}, {g}]"] for i in range(3) for g in "cab"}
    assert shifts(uq.grade(one, other)).to_dict() == dict.fromkeys(other, 0)


def test_our_own_pymc_fit_gives_its_dimensions():
    import pymc as pm

    with pm.Model(coords={"from": range(3), "to": range(3)}) as model:
        pm.Normal("m", 10 * np.arange(9).reshape(3, 3), dims=("from", "to"))
    turned = tree({"posterior": {"m": (("chain", "draw", "to", "from"), MATRIX.swapaxes(2, 3))}})
    assert (shifts(uq.grade(turned, uq.fit(model, "laplace"))).abs() < 4 * np.sqrt(1 / 400 + 1 / 4000)).all()


def generated(seed):
    z = normal(seed + 10)
    columns = {"n": 20, "positive": z > 0, "count": np.abs(z).round(), "never": np.nan}
    return table(seed, **columns, root=np.where(z > 0, z, np.nan), lowest=np.where(z > -2, z, -np.inf))


@pytest.mark.parametrize("form", ["frame", "file", "tree"])
def test_generated_quantities_do_not_fail_the_reference(form, tmp_path):
    generated(0).to_csv(tmp_path / "draws.csv", na_rep="NA")
    arrays = {name: by_chain(column.to_numpy()) for name, column in generated(0).drop(columns="chain").items()}
    reference = {"frame": generated(0), "file": tmp_path / "draws.csv", "tree": tree({"posterior": arrays})}[form]
    assert uq.grade(table(1), reference).parameters == "agrees"
    grade = uq.grade(generated(1), reference)
    assert grade.parameters == "agrees"
    assert "constant in the reference: 'n'" in repr(grade) and "'never', 'root', 'lowest' are NaN" in repr(grade)
    assert list(shifts(grade).index) == ["mu", "positive", "count"]
    assert uq.grade(generated(1).assign(positive=normal(2) > 1), reference).parameters == "shifted"


def test_a_parameter_that_is_stuck_or_broken_is_not_passed_over():
    sound = table(1, tau=normal(2))
    for stuck in (0.5, CHAIN / 10, normal(3) * (CHAIN > 1)):
        grade = uq.grade(sound, table(tau=stuck))
        assert grade.parameters == "not assessable" and "tau" in grade.reasons[0]
    assert uq.grade(table(tau=0.0), sound).parameters == "too narrow"
    with pytest.raises(uq.InputError, match="'b_tau' are NaN.*the reference's are not"):
        uq.grade(table(b_tau=np.where(ONCE, np.nan, normal(3))), sound)


def stan_file(path, method, columns):
    path.write_text(f"# stan_version_major = 2\n# method = {method}\n" + pd.DataFrame(columns).to_csv(index=False))
    return path


def test_an_optimisers_output_is_refused(tmp_path):
    steps = {"lp__": -1 / np.arange(1.0, 13), "mu": 1 / np.arange(1.0, 13)}
    for source in (FILES / "rstan-optimum.csv", stan_file(tmp_path / "mode.csv", "optimize", steps), steps):
        with pytest.raises(uq.InputError, match="optimiser's steps"):
            uq.read_draws(source)


@pytest.mark.parametrize(
    ("method", "target", "own"), [("laplace", "log_p__", "log_q__"), ("pathfinder", "lp__", "lp_approx__")]
)
def test_stans_approximations_have_their_khat(method, target, own, tmp_path):
    from arviz_stats.base import array_stats

    x = 0.6 * normal(0)
    columns = pd.DataFrame({target: stats.norm.logpdf(x), own: stats.norm.logpdf(x, scale=0.6), "mu": x})
    expected = array_stats.psislw((columns[own] - columns[target]).to_numpy())[1]
    for source in (stan_file(tmp_path / "draws.csv", method, columns), columns):
        assert uq.grade(source, table(1)).khat == pytest.approx(expected, abs=0.01)


def test_resampled_draws_and_the_variational_mean_give_no_density():
    x = normal(0, 1000).repeat(2)
    assert uq.grade({"lp__": -(x**2), "lp_approx__": -2 * x**2, "mu": x}, table(1)).khat is None
    rows = pd.read_csv(FILES / "rstan-vb.csv", comment="#")
    for source in (FILES / "rstan-vb.csv", rows):
        fit = uq.read_draws(source)
        assert len(fit) == len(rows) - 1 and "log_q" in fit.stats
