"""A model with smooths as the peers get it: our bases and priors, in any array library, and the way back."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Piece:
    name: str
    predictor: int
    basis: np.ndarray
    turn: np.ndarray  # from its weights to ours
    scale: float  # of the half Student-t prior on its sd
    spectrum: tuple | None  # of a Gaussian process: its log length's prior mean, log weights, bends and power

    def sds(self, sd, log_length, xp):
        if self.spectrum is None:
            return sd * np.ones(len(self.turn))
        _, log_weights, bends, power = self.spectrum
        return sd * xp.exp(log_weights + log_length / 2 - power * xp.log1p(xp.exp(2 * log_length) * bends))


@dataclass(frozen=True)
class Curved:
    family: str
    y: np.ndarray
    fixed: list  # each predictor's orthogonal columns, and their slice of b
    start: np.ndarray  # a peer samples b less this, so that it starts near the posterior
    matrix: np.ndarray  # matrix @ b + shift has standard Student-t priors
    shift: np.ndarray
    freedoms: np.ndarray
    to_user: np.ndarray
    names: tuple
    pieces: list[Piece]

    def predictors(self, b, normal, half_t, centred, xp, dot):
        """`normal(name, mean, sd)` and `half_t(name, scale)` give variables. `centred` is 1 or 0."""
        eta = [dot(b[span], columns) for columns, span in self.fixed]
        for k, piece in enumerate(self.pieces):
            log_length = normal(f"l{k}", np.array(piece.spectrum[0]), np.array(1.0)) if piece.spectrum else None
            sds = piece.sds(half_t(f"sd{k}", piece.scale), log_length, xp)
            z = normal(f"z{k}", np.zeros(len(piece.turn)), centred * sds + (1 - centred))
            eta[piece.predictor] += dot(z * (centred + (1 - centred) * sds), piece.basis)
        return eta

    def named(self, draws, centred):
        """(chain, draw) values under our parameters' names."""
        b = (np.asarray(draws["b"]) + self.start) @ self.to_user.T
        found = dict(zip(self.names, np.moveaxis(b, 2, 0), strict=True))
        for k, piece in enumerate(self.pieces):
            found[f"sd({piece.name})"] = sd = np.asarray(draws[f"sd{k}"])
            log_length = np.asarray(draws[f"l{k}"])[..., None] if piece.spectrum else None
            if piece.spectrum:
                found[f"length({piece.name})"] = np.exp(log_length[..., 0])
            weights = np.asarray(draws[f"z{k}"]) * (1 if centred else piece.sds(sd[..., None], log_length, np))
            found |= {f"{piece.name}[{j}]": own for j, own in enumerate(np.moveaxis(weights @ piece.turn.T, 2, 0), 1)}
        return found
