"""Orthogonal coordinates for a design, in which everything is optimised, sampled and saved."""

from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
import pandas as pd

from bayes_uq.arrays import Array, blocks
from bayes_uq.errors import InputError, listing
from bayes_uq.formulas.design import Design
from bayes_uq.formulas.expressions import names_in
from bayes_uq.tables.cells import level_of

# The share of a column that the earlier ones must leave unexplained. NIST's Filip leaves 5e-8.
INDEPENDENT = 1e-11
ROWS_A_CELL = 16
GOLDEN = 0.6180339887498949


def triangular_factor(matrix: Array) -> Array:
    """R of matrix = Q R with a positive diagonal, taken in blocks of rows so that Q is never held."""
    width = matrix.shape[1]
    factor = np.zeros((width, width))
    for rows in blocks(len(matrix), width, cells=max(50_000, 8 * width**2)):
        factor = np.linalg.qr(np.concatenate([factor, matrix[rows]]), mode="r")
    return factor * np.where(np.diag(factor) < 0, -1, 1)[:, None]


@dataclass(frozen=True)
class Basis:
    """X @ to_user has orthogonal columns whose root mean square is `unit`, so that beta = to_user @ theta.

    An intercept comes first, so the other columns are centred and theta[0] is the predictor's mean.
    """

    design: Design
    unit: float
    to_user: Array
    from_user: Array
    fillers: pd.DataFrame | None = None  # where an interaction has too few rows in a cell: rows that would complete it

    @classmethod
    def of(cls, design: Design, frame: pd.DataFrame, matrix: Array, unit: float) -> "Basis":
        """From the training rows and their matrix; refuses dependent columns, unless sparse cells are the cause."""
        if len(matrix) < matrix.shape[1]:
            raise InputError(
                f"The formula has {matrix.shape[1]} coefficients ({listing(design.names)}) but the data have "
                f"only {len(matrix)} complete rows. Use fewer terms."
            )
        factor, fillers = triangular_factor(matrix), None
        if (np.diag(_unit_columns(factor)[0]) < INDEPENDENT).any():
            mains = design.degrees < 2
            _refuse_dependent(triangular_factor(factor[:, mains]), tuple(np.array(design.names)[mains]))
            if (fillers := _every_cell(design, frame)) is not None:
                factor = triangular_factor(np.vstack([factor, design.matrix(fillers) / np.sqrt(ROWS_A_CELL)]))
            _refuse_dependent(factor, design.names)
        (scaled, norms), size = _unit_columns(factor), unit * np.sqrt(len(matrix))
        return cls(design, unit, np.linalg.inv(scaled) / norms[:, None] * size, factor / size, fillers)

    def matrix(self, frame: pd.DataFrame) -> Array:
        return self.design.matrix(frame) @ self.to_user


def _unit_columns(factor: Array) -> tuple[Array, Array]:
    norms = np.hypot.reduce(factor, axis=0, initial=0.0)
    return factor / np.where(norms > 0, norms, 1), norms


def _crossed_levels(design: Design, frame: pd.DataFrame) -> list[list[str]]:
    """For each interaction, its columns that hold levels or two values."""
    used = [[name for coding, _ in block for name in names_in(coding.argument)] for block in design.blocks if block[1:]]
    crossed = (tuple(n for n in dict.fromkeys(own) if n in design.factors or frame[n].nunique() == 2) for own in used)
    return [list(names) for names in dict.fromkeys(crossed) if names]


def sparse_cells(design: Design, frame: pd.DataFrame) -> str:
    """Why an interaction is not determined, in words."""
    for names in (crossed := _crossed_levels(design, frame)):
        counts = frame.groupby([frame[name].astype("category") for name in names], observed=False).size()
        if len(empty := counts.index[counts == 0]):
            first = " with ".join(f"{name} = {level_of(v)}" for name, v in zip(names, empty[0], strict=True))
            return f"No row has {first}" + f", nor {len(empty) - 1:,} more such combinations" * (len(empty) > 1)
    return f"A level of {listing(crossed[-1])} has too few different rows for its own slope"


def _every_cell(design: Design, frame: pd.DataFrame) -> pd.DataFrame | None:
    """Training rows, moved to each combination of the levels that interact."""
    grids = []
    for names in _crossed_levels(design, frame):
        cells = reduce(partial(pd.merge, how="cross"), (frame[[name]].drop_duplicates() for name in names))
        cells = cells.iloc[np.repeat(np.arange(len(cells)), ROWS_A_CELL)].reset_index(drop=True)
        picks = (np.arange(len(cells)) * GOLDEN % 1 * len(frame)).astype(int)  # no random numbers: saved fits need it
        grids.append(frame.iloc[picks].reset_index(drop=True).assign(**cells))
    return pd.concat(grids, ignore_index=True) if grids else None


def _refuse_dependent(factor: Array, names: tuple[str, ...]) -> None:
    factor = _unit_columns(factor)[0]
    for j in np.flatnonzero(np.diag(factor) < INDEPENDENT):
        shares = np.abs(np.linalg.solve(factor[:j, :j], factor[:j, j]))
        partners = [name for name, share in zip(names, shares, strict=False) if share > 1e-6 * shares.max()]
        cause = f"is a combination of {listing(partners)}" if partners else "is 0 in every row"
        raise InputError(
            f"The design column {str(names[j])!r} {cause}, so the data cannot determine its coefficient. "
            "Remove a term or lower a degree; for high powers, use poly()."
        )
