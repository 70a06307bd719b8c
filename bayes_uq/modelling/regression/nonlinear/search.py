"""Where a nonlinear mean fits best: Levenberg and Marquardt's method from many starts at once, and profiles.

Each step is scaled by the curvature, so no unknown's unit matters. The unknowns in which the mean is linear are solved
for again after every step, as in variable projection (Golub and Pereyra 1973).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from bayes_uq.arrays import Array, blocks, spread_out
from bayes_uq.modelling.regression.nonlinear.mean import ComposedRows
from bayes_uq.modelling.regression.nonlinear.unknowns import Unknown

STARTS, MOST_ROWS, MOST_ENDS, MOST_SWAPS = 48, 600, 8, 45
MOST_STEPS, PATIENCE = 300, 12
DONE = 1e-7  # the gain in log density that is left
FAR = 20.0  # in log density, below the peak: what lies further down is neither a mode nor a plateau that matters
SAME = 0.05  # sds between two ends
SINGULAR = 1e-14  # the least eigenvalue of a curvature with a unit diagonal; NIST's Bennett5 has 1e-9
STRIDES = 4.0 ** np.arange(1, 11)  # sds from the peak, along a profile


@dataclass(frozen=True, eq=False)
class Surface:
    """Minus the log posterior of the unknowns' coefficients, nearly: a normal stands in for each prior.

    Where the noise has a scale, the likelihood is that of least squares, or of a Student-t if the family is robust.
    """

    rows: ComposedRows
    matrices: Sequence[Array]  # each unknown's (row, coefficient) design
    centres: Array  # of the priors
    spreads: Array

    @classmethod
    def pooled(cls, rows: ComposedRows) -> "Surface":
        """With each unknown the same in every row, of which a large table gives a part."""
        if len(rows.y) > MOST_ROWS:
            rows = rows.taken(spread_out(len(rows.y), MOST_ROWS))
        unknowns = rows.family.curve.unknowns
        centres, spreads = np.array([(own.centre, own.spread) for own in unknowns]).T
        return cls(rows, [np.ones((len(rows.y), 1))] * len(unknowns), centres, spreads)

    @cached_property
    def _owners(self) -> Array:
        return np.repeat(np.arange(len(self.matrices)), [matrix.shape[1] for matrix in self.matrices])

    @cached_property
    def _weights(self) -> Array:
        return np.ones(len(self.rows.y)) if self.rows.weights is None else self.rows.weights

    @cached_property
    def working(self) -> Array:
        return self.rows.plain.location.working

    @np.errstate(all="ignore")
    def linearised(self, theta: Array) -> tuple[Array, Array]:
        """At (member, coefficient) theta: the (member, row) location, and its (member, coefficient, row) slopes."""
        eta = [theta[:, self._owners == k] @ matrix.T for k, matrix in enumerate(self.matrices)]
        location, *slopes = self.rows.family.curve.with_slopes(eta, self.rows.family.columns)
        jacobian = np.empty((*theta.shape, len(self.rows.y)))
        for k, (slope, matrix) in enumerate(zip(slopes, self.matrices, strict=True)):
            jacobian[:, self._owners == k] = np.broadcast_to(slope, eta[0].shape)[:, None] * matrix.T
        return np.broadcast_to(location, eta[0].shape), jacobian

    def scatter(self, location: Array) -> Array:
        """The size of each member's working residuals. In a robust family, the largest do not count."""
        squares, present = np.square(self.working - location), self._weights > 0
        if self.rows.family.inner.robust:
            half = min((present.sum() + len(self.centres)) // 2, present.sum() - 1)
            typical = np.partition(squares[:, present], half, axis=1)[:, half]
        else:
            typical = squares @ self._weights / self._weights.sum()
        return np.sqrt(typical + np.square(1e-16 * np.abs(self.working).max()))

    def residual(self, theta: Array) -> float:
        """Their size at one theta."""
        with np.errstate(all="ignore"):
            return float(self.scatter(self.linearised(theta[None])[0])[0])

    def _of_rows(self, location: Array) -> tuple[Array, Array, Array]:
        """Each row's cost, minus its slope in the location, and a curvature that is never negative."""
        family = self.rows.family.inner
        if not family.needs_residual:
            plain = self.rows.plain
            scales = [np.full(location.shape, s.start) for s in family.scales(plain.location, plain.location.unit)]
            value, slopes, bends = family.derivatives(plain.y, np.stack([location, *scales]), plain.known)
            return -value, slopes[0], np.abs(bends[0, 0])
        residuals, scale = self.working - location, self.scatter(location)[:, None]
        if not family.robust:
            return np.log(scale) + 0 * residuals, residuals / scale**2, scale**-2 + 0 * residuals
        bends = 4 / (3 * scale**2 + residuals**2)
        return np.log(scale) + 2 * np.log1p(np.square(residuals / scale) / 3), bends * residuals, bends

    @np.errstate(all="ignore")
    def at(self, theta: Array) -> tuple[Array, Array, Array]:
        """The cost, which is inf where the mean is undefined; minus its gradient; and Gauss-Newton's curvature."""
        cost, pull, bend = np.empty(len(theta)), np.empty(theta.shape), np.empty((*theta.shape, theta.shape[1]))
        for part in blocks(len(theta), len(self.rows.y) * theta.shape[1]):
            location, jacobian = self.linearised(theta[part])
            costs, pulls, bends = self._of_rows(location)
            cost[part], pull[part] = costs @ self._weights, np.matvec(jacobian, pulls * self._weights)
            bend[part] = jacobian * (bends * self._weights)[:, None] @ jacobian.mT
        z = (theta - self.centres) / self.spreads
        cost, pull, bend = cost + np.vecdot(z, z) / 2, pull - z / self.spreads, bend + np.diag(self.spreads**-2)
        return np.where(np.isfinite(cost + bend.sum(axis=(1, 2)) + pull.sum(axis=1)), cost, np.inf), pull, bend

    def _projected(self, theta: Array, free: Array) -> tuple[Array, Array, Array, Array]:
        """theta with the linear coefficients solved for, where that lowers the cost; and `at` there."""
        found = (theta.copy(), *self.at(theta))
        linear = free & np.isin(self._owners, self.rows.family.curve.linear)
        if linear.any():
            solved = theta + _step(*found[2:], linear, np.full(len(theta), 1e-12))
            other = (solved, *self.at(solved))
            better = other[1] < found[1]
            for mine, theirs in zip(found, other, strict=True):
                mine[better] = theirs[better]
        return found

    def climbed(self, starts: Array, free: Array | None = None, steps: int = MOST_STEPS) -> tuple[Array, Array]:
        """Where each start leads, and the cost there. Only the (member, coefficient) `free` ones move.

        A member that is far behind and gains too little to catch up stops, unless it is the first.
        """
        racing, free = free is None, np.ones(starts.shape, bool) if free is None else free
        with np.errstate(all="ignore"):
            state = theta, cost, pull, bend = self._projected(starts, free)
            damping, active = np.full(len(theta), 1e-2), np.flatnonzero(np.isfinite(cost))
            for count in range(steps):
                if not active.size:
                    break
                step = _step(pull[active], bend[active], free[active], damping[active])
                trial = self._projected(theta[active] + step, free[active])
                gain, hoped = cost[active] - trial[1], np.vecdot(step, pull[active])
                for mine, theirs in zip(state, trial, strict=True):
                    mine[active[gain > 0]] = theirs[gain > 0]
                done = (hoped < DONE) & ((damping[active] < 1e-9) | ~(gain > 0))
                damping[active] = np.maximum(damping[active] * np.where(gain > 0, 0.1, 8), 1e-15)
                if racing and count > PATIENCE:
                    behind = cost[active] - cost.min() - FAR
                    done |= (gain > 0) & (100 * gain < behind) & (active > 0)
                active = active[~done & (damping[active] < 1e10)]
        return theta, cost

    def distinct(self, theta: Array, cost: Array) -> Array:
        """The best of these ends, and then the others that are neither the same nor far worse."""
        kept: list[int] = []
        with np.errstate(all="ignore"):
            bends = self.at(theta)[2]
            for m in np.argsort(cost, kind="stable"):
                gaps = theta[kept] - theta[m]
                if cost[m] < cost.min() + FAR and (np.vecdot(gaps, np.matvec(bends[kept], gaps)) > SAME**2).all():
                    kept.append(int(m))
        return theta[kept]

    def ends(self) -> Array:
        """Of a pooled surface: the peaks that a search finds, the best first. None, if the mean is nowhere defined.

        A second round starts from the best with a sign changed or two unknowns swapped, where mirror images lie.
        """
        unknowns = self.rows.family.curve.unknowns
        theta, cost = self.climbed(np.vstack([_scattered(unknowns), self._like_the_columns()]))
        if not np.isfinite(cost.min()):
            return theta[:0]
        start = np.array([own.start for own in unknowns])
        for _ in range(len(unknowns)):
            best = self.ordered(self.distinct(theta, cost), start)[0]
            more, costs = self.climbed(np.vstack([best, self._mirrored(best)]))
            theta, cost = np.vstack([theta, more]), np.append(cost, costs)
            if np.allclose((found := self.ordered(self.distinct(theta, cost), start))[0], best, 1e-2, 0):
                break
        return found[:MOST_ENDS]

    def _like_the_columns(self) -> Array:
        """Starts at which an unknown without a prior is a column's value, its spread, or one over that.

        So a midpoint in years is found, though the curve is level about any start that is not near it.
        """
        rng, unknowns = np.random.default_rng(1), self.rows.family.curve.unknowns
        starts = np.tile([own.start for own in unknowns], (STARTS // 2, 1))
        columns = [own for line in self.rows.family.columns if (own := line[np.isfinite(line)]).size and own.std() > 0]
        for start in starts if columns else ():
            for k in np.flatnonzero(np.isinf(self.spreads)):
                column = columns[rng.integers(len(columns))]
                spread = column.std() * np.exp(rng.normal(-0.5, 0.7))
                value = rng.choice([rng.choice(column), spread, 1 / spread], p=[0.4, 0.3, 0.3])
                start[k] = np.log(abs(value) or spread) if unknowns[k].positive else value
        return starts

    def ordered(self, ends: Array, start: Array) -> Array:
        """By their cost; of equal ones, the nearest to the start comes first."""
        cost = self.at(ends)[0]
        return ends[np.lexsort([remoteness(ends, start), np.maximum(cost, cost.min() + 1e-3)])]

    def _mirrored(self, best: Array) -> Array:
        bent = [k for k in range(len(best)) if k not in self.rows.family.curve.linear]
        starts = [best * np.where(np.arange(len(best)) == k, -1, 1) for k in bent]
        for j, k in list(combinations(bent, 2))[:MOST_SWAPS]:
            starts.append(best.copy())
            starts[-1][[j, k]] = best[[k, j]]
        return np.reshape(starts, (-1, len(best)))

    def valley(self, one: Array, other: Array) -> float:
        """How far the density falls on the straight way between two peaks, with the linear coefficients solved for."""
        way = one + np.array([0, 0.15, 0.3, 0.45, 0.55, 0.7, 0.85])[:, None] * (other - one)
        with np.errstate(all="ignore"):
            costs = self._projected(way, np.ones(way.shape, bool))[1]
        return float(costs.max() - costs[0])

    def undetermined(self, theta: Array) -> Array:
        """Which coefficients take part in a direction along which the cost does not curve."""
        bend = self.at(theta[None])[2][0]
        sizes = np.sqrt(np.where(bend.diagonal() > 0, bend.diagonal(), 1))
        values, vectors = np.linalg.eigh(bend / np.outer(sizes, sizes))
        return np.linalg.norm(vectors[:, values < SINGULAR], axis=1) > 0.01

    def root(self, theta: Array) -> Array:
        """The Cholesky factor of Gauss-Newton's curvature, which is first made definite."""
        bend = self.at(theta[None])[2][0]
        return np.linalg.cholesky(bend + np.diag(np.where(bend.diagonal() > 0, 1e-12 * bend.diagonal(), 1)))

    def plateaus(self, peak: Array, places: Array) -> list[tuple[int, float, Array]]:
        """Where a profile levels off within FAR of the peak: the coefficient, its direction, and a point far out."""
        sds = np.linalg.norm(np.linalg.inv(self.root(peak)), axis=0)
        places, signs = np.repeat(places, 2), np.tile([1.0, -1.0], len(places))
        held, theta = np.arange(len(peak)) == places[:, None], np.tile(peak, (len(places), 1))
        with np.errstate(all="ignore"):
            top, fall = self.at(peak[None])[0][0], np.zeros(len(places))
            for stride in STRIDES:
                if not (going := np.flatnonzero(fall < FAR)).size:
                    break
                moved = peak + (signs[going] * stride)[:, None] * sds
                guesses = [theta[going], peak + 4 * (theta[going] - peak)]  # the others stay, or go on as they went
                starts = np.vstack([np.where(held[going], moved, guess) for guess in guesses])
                ends, costs = self.climbed(starts, np.tile(~held[going], (2, 1)), 2 * PATIENCE)
                better = costs.reshape(2, -1).argmin(axis=0) * len(going) + np.arange(len(going))
                theta[going], fall[going] = ends[better], costs[better] - top
        return [(int(places[m]), signs[m], theta[m]) for m in np.flatnonzero(fall < FAR)]


def _step(pull: Array, bend: Array, free: Array, damping: Array) -> Array:
    diagonal = bend.diagonal(axis1=1, axis2=2)
    usable = free & (diagonal > 1e-300) & np.isfinite(bend.sum(axis=(1, 2)) + pull.sum(axis=1))[:, None]
    per_size = np.where(usable, diagonal, np.inf) ** -0.5
    matrix = np.nan_to_num(bend * per_size[:, None] * per_size[:, :, None])
    matrix += (damping[:, None] + ~usable)[:, None] * np.eye(pull.shape[1])
    return np.linalg.solve(matrix, np.nan_to_num(pull * per_size)[..., None])[..., 0] * per_size


def _scattered(unknowns: Sequence[Unknown]) -> Array:
    """The user's start; and others from near it to powers of ten away, or across the prior where there is one."""
    rng, starts = np.random.default_rng(0), np.empty((STARTS, len(unknowns)))
    reach = np.geomspace(0.05, 6, STARTS)
    for line, own in zip(starts.T, unknowns, strict=True):
        z = rng.standard_normal(STARTS)
        signs = np.where(rng.random(STARTS) < (reach / 18 if own.start else 0.5), -1, 1)
        line[:] = own.start + reach * z if own.positive else (own.start or 1.0) * signs * np.exp(reach * z)
        if np.isfinite(own.spread):
            line[::2] = own.centre + own.spread * np.minimum(reach[::2] * 3, 1.5) * z[::2]
        line[0] = own.start
    return starts


def remoteness(theta: Array, start: Array) -> Array:
    """How far each theta lies from the start, free of units: 1 for each changed sign, and less for any factor."""
    return np.square((theta - start) / np.maximum(np.abs(theta) + np.abs(start), 1e-300)).sum(axis=-1)
