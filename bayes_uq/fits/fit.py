"""The Fit: what every method returns. It is draws that print, display and go to ArviZ."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from bayes_uq.document import Code, Document, Part, Result, Section, Table
from bayes_uq.errors import InputError
from bayes_uq.fits.draws import Draws
from bayes_uq.fits.groups import ordinary_rows
from bayes_uq.fits.summary import effects_line, readable, summary
from bayes_uq.modelling.weights import observations

if TYPE_CHECKING:
    from xarray import DataTree


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Draws, Result):
    """A method gives the fields from `model` to `settings`; `bayes_uq.fit` adds the rest."""

    @cached_property
    def datatree(self) -> "DataTree":
        """The fit for ArviZ. It has the pointwise groups unless the data are too large; see `to_datatree`."""
        from bayes_uq.fits.datatree import to_datatree

        if self.model.stored is not None:
            return self.model.stored
        return to_datatree(self, ordinary_rows(self))

    def to_datatree(self, rows: int, effects: bool = True) -> "DataTree":
        """The same, with the log likelihood and posterior predictive draws of a random `rows` of the rows.

        `effects=False` leaves group effects out of the posterior.
        """
        from bayes_uq.fits.datatree import stored_datatree, to_datatree

        if self.model.stored is not None:
            return stored_datatree(self.model.stored, self.theta.shape[1], rows)
        self.model.require_predictions()
        return to_datatree(self, observations(self.model.rows, self.model.weights, rows), effects)

    def headline(self) -> str:
        state = f"; FAILED its checks: {'; '.join(self.problems)}" if self.problems else "; passed its checks"
        seed = f", seed {self.seed}" if self.made_here else ""
        return f"{self.method}: {len(self):,} draws{seed}{state if self.checks else ''}"

    def document(self) -> Document:
        stated = Code(repr(self.model).splitlines())
        lead: list[Part] = [self.headline(), *self.notes, *self.influence.notes, stated]
        table = Table(readable(summary(self, effects=False)))
        return Document(self.headline(), lead, [Section("Parameters", [table, effects_line(self.model)])])


def require_fit(fit: object, caller: str) -> None:
    if not isinstance(fit, Fit):
        raise InputError(f"{caller} takes one Fit, such as result.fits['nuts'], not {type(fit).__name__}.")
