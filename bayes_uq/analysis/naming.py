"""Parameters as a reader knows them: "sex (male vs female)" for the coefficient sex[T.male]."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import product

import numpy as np

from bayes_uq.formulas.codings import Coding, Levels
from bayes_uq.formulas.design import Design
from bayes_uq.formulas.groups import GroupTerm
from bayes_uq.modelling.parts import HasParameters
from bayes_uq.modelling.regression.model import Model
from bayes_uq.modelling.regression.predictors import Predictor


def rewording(model: HasParameters) -> Callable[[str], str]:
    """What changes each parameter's name, in any text, to its label."""
    labels = {name: label for design in _designs(model) for name, label in _labels(design) if name != label}
    if not labels:
        return str
    names = re.compile("|".join(map(re.escape, sorted(labels, key=len, reverse=True))))
    return lambda text: names.sub(lambda found: labels[found[0]], text)


def variable(coding: Coding) -> str:
    """A factor goes by its column, whatever C() says of its contrasts."""
    return (coding.column if isinstance(coding, Levels) else None) or coding.label


def baseline(coding: Levels) -> int | None:
    """The place of the level whose columns are all 0, where the other levels each have a column of their own."""
    weights = np.asarray(coding.contrasts.get_coding_matrix(coding.levels, True), float)
    empty = np.flatnonzero(~weights.any(axis=1))
    return int(empty[0]) if len(empty) == 1 and np.isin(weights, (0, 1)).all() else None


def predictors_of(model: HasParameters) -> Sequence[Predictor]:
    """Only a regression has coefficients that a formula names."""
    return model.predictors if isinstance(model, Model) else ()


def _designs(model: HasParameters) -> list[Design]:
    fixed = [predictor.basis.design for predictor in predictors_of(model)]
    varying = [own.term.varying for own in model.effects if isinstance(own.term, GroupTerm)]
    return list({id(design): design for design in (*fixed, *varying)}.values())


def _labels(design: Design) -> Iterator[tuple[str, str]]:
    """Only names that hold a level, since any other may stand in a formula too."""
    for block in design.blocks:
        if any(isinstance(coding, Levels) for coding, _ in block):
            for cell in product(*(zip(c.names(reduced), _words(c, reduced), strict=True) for c, reduced in block)):
                yield ":".join(name for name, _ in cell), " × ".join(words for _, words in cell)


def _words(coding: Coding, reduced: bool) -> list[str]:
    if not isinstance(coding, Levels):
        return coding.names(reduced)
    levels = coding.levels
    if reduced and (base := baseline(coding)) is not None:
        levels = [f"{level} vs {levels[base]}" for level in levels if level != levels[base]]
    elif reduced:
        kind, fields = coding.options["contrasts"][0], coding.contrasts.get_coding_column_names(levels, True)
        levels = [f"{kind} contrast {str(field).lstrip('.') if kind == 'poly' else field}" for field in fields]
    return [f"{variable(coding)} ({level})" for level in levels]
