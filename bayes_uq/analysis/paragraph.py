"""The methods paragraph of a paper. Each sentence is made from the fit itself."""

from collections.abc import Iterator
from typing import Any

from bayes_uq.analysis.checking.patterns import FOUND, NOT_FOUND, UNCHECKED
from bayes_uq.analysis.checking.scores import INCONCLUSIVE
from bayes_uq.analysis.compared import Compared
from bayes_uq.analysis.grading.evidence import ADVERSE
from bayes_uq.analysis.grading.grades import JOINT
from bayes_uq.analysis.naming import baseline, predictors_of, rewording, variable
from bayes_uq.analysis.recommendation import PARTS
from bayes_uq.fits.fit import Fit
from bayes_uq.formulas.codings import Levels
from bayes_uq.wording import in_words, percent

MOST_PRIORS, MOST_BASELINES = 14, 12
DEFAULT = " (default)"
VERBS = {"agrees": "agreed"} | dict.fromkeys(ADVERSE, "was outside that tolerance")
PROPER = {"bernoulli": "Bernoulli", "poisson": "Poisson", "weibull": "Weibull", "student-t": "Student-t"}


def paragraph(result: Compared) -> str:
    parts = _model(result.model), _priors(result.model), _sampler(result.first), _checks(result), _reported(result)
    return rewording(result.model)(" ".join(filter(None, (sentence for part in parts for sentence in part))))


def _model(model: Any) -> Iterator[str]:
    if not model.has_density:
        yield f"We analysed draws of {model.size:,} parameters from {model.response}, made by other software."
        return
    _, *details = (" ".join(line.split()) for line in model.statement())
    if not (formula := model.settings.get("formula")):
        yield f"We fitted a Bayesian model written in PyMC, in which {'; '.join(details) or 'nothing was observed'}."
        yield f"The data had {model.rows_line()}." * model.predicts
        return
    family, link = model.family.name, model.family.link
    for word, proper in PROPER.items():
        family = family.replace(word, proper)
    link = {"identity, for log y": "on the log scale"}.get(link, f"{link} link")
    kind = "nonlinear regression" if model.unknowns else "multilevel regression" if model.groups else "regression"
    kind = kind if model.identified else "neural network"
    yield f"We fitted a Bayesian {kind}, {' '.join(formula.split())} ({family} family, {link}), to {model.rows_line()}."
    yield f"The model further specified: {'; '.join(details).replace('where:', 'where')}." * bool(details)
    if model.family.ordered:
        yield f"The levels of {model.response} were ordered as {' < '.join(model.family.classes)}."
    elif classes := model.family.classes:
        what = f"{model.response} = {classes[1]}" if len(model.family.outputs) == 1 else "each class"
        yield f"It gives the probability of {what}, against {classes[0]}."
    designs = (predictor.basis.design for predictor in predictors_of(model))
    factors = (c for design in designs for block in design.blocks for c, _ in block if isinstance(c, Levels))
    if bases := list(dict.fromkeys(f"{c.levels[baseline(c) or 0]} for {variable(c)}" for c in factors)):
        yield f"The baseline{' was' if len(bases) == 1 else 's were'} {in_words(bases, MOST_BASELINES)}."


def _priors(model: Any) -> Iterator[str]:
    if not (model.has_density and (lines := model.prior_lines())):
        return
    listed = "; ".join(line.removesuffix(DEFAULT) for line in lines[:MOST_PRIORS])
    more = f"; and {len(lines) - MOST_PRIORS:,} more" * (len(lines) > MOST_PRIORS)
    linear = predictors_of(model) and not model.unknowns
    defaults = linear and model.settings.get("priors") in (None, "default")
    opening = "We used weakly informative default priors, scaled to the data" if defaults else "The priors were"
    yield f"{opening}: {listed}{more}."
    yield "StudentT takes the degrees of freedom, the centre and the scale." * (" StudentT(" in listed)


def _sampler(fit: Fit) -> Iterator[str]:
    settings, chains = fit.settings, len(fit.theta)
    if not fit.made_here:
        yield f"There were {len(fit):,} draws" + f" in {chains} chains." * (chains > 1) + "." * (chains == 1)
    elif fit.traits.exact:
        who = "the No-U-Turn sampler (NUTS)" if "max_depth" in settings else fit.method
        who += " at a tree depth of 1, which is split Hamiltonian Monte Carlo" * bool(settings.get("single_step"))
        tuned = f" after {settings['tune']:,} warm-up iterations" if settings.get("tune") else ""
        thinned = f", keeping one iteration in {settings['thin']}" if settings.get("thin", 1) > 1 else ""
        each = f"{chains} chain{'s' * (chains > 1)} of {fit.theta.shape[1]:,} draws"
        yield f"We sampled the posterior with {who}, in {each}{tuned}{thinned} (seed {fit.seed})."
    else:
        count = f"{len(fit):,} {'members' if fit.traits.ensemble else 'draws'}"
        prior = " This method does not use the priors." * (not fit.traits.uses_prior)
        yield f"We approximated the posterior by the method {fit.method}, with {count} (seed {fit.seed}).{prior}"
    figures = {check.name: check.value for check in fit.checks}
    if not fit.passed:
        yield f"The fit FAILED its checks ({'; '.join(fit.problems)}), so its results are unreliable."
    elif {"R-hat", "bulk ESS", "tail ESS"} <= figures.keys():
        among = "Over the population's parameters and a sample of the effects, t" if "plain R-hat" in figures else "T"
        said = [f"{among}he largest R-hat was {figures['R-hat']:.3f}"]
        least = min(figures["bulk ESS"], figures["tail ESS"])
        said.append(f"the smallest effective sample size (bulk or tail) was {int(least):,}")
        yield f"{in_words(said + ['no transition diverged'] * (figures.get('divergences') == 0))}."


def _checks(result: Compared) -> Iterator[str]:
    if scores := result.model_fit:
        found, clear, left = (
            scores.checks["pattern"][scores.checks["result"] == r] for r in (FOUND, NOT_FOUND, UNCHECKED)
        )
        how = f"Checks of the residuals and of held-out predictions ({scores.source})"
        if scores.flagged:
            yield f"{how} found {in_words(found)}, so the model does not fit the data."
        elif scores.verdict == INCONCLUSIVE:
            yield f"{how} could not show whether the model fits."
        else:
            yield f"{how} found no misfit; they looked for {in_words(clear)}."
            yield f"They could not look for {in_words(left)}." if len(left) else ""
    elif result.model.has_density:
        yield "The fit of the model to the data was not checked."
    yield from (note.replace("The prior matters: it", "The prior") for note in result.prior_notes)
    graded = {name: grade for name, grade in result.grades.items() if grade.worst}
    for grade in list(graded.values())[:1]:
        within = f"{grade.tolerance.mean:g} posterior sd on each mean and {percent(grade.tolerance.sd)} on each sd"
        yield f"We compared {in_words(graded)} with this posterior, allowing {within}."
    for name, grade in graded.items():
        parts: dict[str, list[str]] = {}
        for title, called in (PARTS | {JOINT: "the joint distribution"}).items():
            if title in grade.worst:
                parts.setdefault(VERBS.get(grade.verdicts[title], "was not shown to agree"), []).append(called)
        said = "; it ".join(f"{verb} on {in_words(own)}" for verb, own in parts.items())
        yield f"The method {name} {said}." * bool(said)


def _reported(result: Compared) -> Iterator[str]:
    table, fit = result.effect_tables[result.first.method], result.first
    if len(table):
        measures = [
            f"{own}s" if own.endswith("ratio") else own.replace(" ", "s ", 1) for own in table["measure"].unique()
        ]
        scale = f" Effects are {in_words(measures)}." if table["ratio"].all() else ""
        yield f"We report medians with equal-tailed {percent(result.level)} intervals.{scale}"
    if versions := dict(fit.versions):
        own, beside = versions.pop("bayes-uq", ""), in_words(f"{name} {number}" for name, number in versions.items())
        yield f"The software was bayes_uq {own}, installed with {beside}."
