"""The result of an Arrhenius fit, and its document."""

from typing import Any

import numpy as np
import pandas as pd

from bayes_uq.analysis.sections.diagnostics import diagnostics_section
from bayes_uq.analysis.sections.provenance import provenance_section
from bayes_uq.analysis.sections.replication import predictive_parts
from bayes_uq.analysis.sections.verdicts import evidence_section, verdict_table
from bayes_uq.arrays import spread_out
from bayes_uq.document import Alert, Code, Document, Figure, Figures, OnPage, Part, Result, Section, plain
from bayes_uq.kinetics import text
from bayes_uq.kinetics.fitted import FittedLaw
from bayes_uq.kinetics.forecast import LARGEST_LOG
from bayes_uq.kinetics.rates import ERRORS
from bayes_uq.kinetics.rivals import rival_parts
from bayes_uq.propagation.histogram import histogram
from bayes_uq.propagation.linear import LINEAR, MONTE_CARLO
from bayes_uq.wording import percent

MOST_POINTS = 1_000
REPEATS = 32  # of each draw, with fresh noise, for a smooth histogram


class Kinetics(FittedLaw, Result):
    def document(self) -> Document:
        fits, grades = self.comparison.fits, self.comparison.grades
        lead = [*map(Alert, text.alarms(self)), Code(text.statement(self))]
        sections = [
            Section("Findings", [OnPage(self._line), *text.findings(self)]),
            Section("Predictions", [OnPage(self._new_rate), *text.predictions(self)]),
            Section("The laws compared", self._rivals()),
            Section("Parameters", [text.parameter_table(self), OnPage(self._posterior)]),
            evidence_section(fits, grades).fold("Each method against the reference"),
            diagnostics_section(self.fit, self.level).fold("Whether the chains mixed"),
            Section.on_page("Model fit", predictive_parts, self.fit).fold("The data beside simulated data"),
            provenance_section(fits.values()),
        ]
        return Document("An Arrhenius fit", lead, sections)

    def caveats(self, method: str) -> list[str]:
        """What whoever uses this method's fit by itself should be told."""
        return [*(check.text for check in self.checks.values() if check.flagged), *self.comparison.caveats(method)]

    def to_dict(self) -> dict[str, Any]:
        """The comparison's plain values, with these tables under "arrhenius"."""
        names = ("units", "correlation", "temperature_sd", "relative_to", "rates", "half_lives", "ratios")
        own = {name: getattr(self, name) for name in names} | {
            "parameters": self.parameters.to_dict("index"),
            "checks": {name: vars(check) | {"flagged": check.flagged} for name, check in self.checks.items()},
        }
        own["law"] = self.law.key
        if self.in_doubt:
            own |= {"laws": self.laws.to_dict("index"), "rates_by_law": self.rates_by_law}
        return self.comparison.to_dict() | {"findings": self.findings(), "arrhenius": plain(own)}

    def _rivals(self) -> list[Part]:
        return rival_parts(self.laws, self.rates_by_law, self.units, self.level) if self.in_doubt else []

    def _line(self) -> list[Part]:
        model, units = self.fit.model, self.units
        bands = self.bands.set_index("temperature").filter(regex="^(mean|new)_(lower|median|upper)$")
        line, errors = bands["mean_median"], {"error": model.data[ERRORS].to_numpy()} if ERRORS in model.needs else {}
        data = pd.DataFrame({"T": self.measured, "y": model.y, **errors}).iloc[spread_out(model.rows, MOST_POINTS)]
        fitted = np.interp(1 / units.kelvin(data["T"]), 1 / units.kelvin(bands.index), line)
        shared = {"units": units, "span": np.array([self.measured.min(), self.measured.max()])}
        whole = {"bands": bands, "measured": data, "predicted": (self.at, self.rates["log_median"])}
        less = {"bands": bands.sub(line, axis=0), "measured": data.assign(y=data["y"] - fitted)}
        whole["ylabel"] = "ln k" + f" (k in {units.rate})" * bool(units.rate)
        less["ylabel"] = "ln k less the fitted line"
        figures = [
            Figure("arrhenius_line", "The Arrhenius plot: ln k against 1000 / T", shared | whole, "arrhenius"),
            Figure("arrhenius_line", "Residuals against 1000 / T", shared | less, "residuals"),
        ]
        caption = (
            f"The dark band holds the true k with probability {percent(self.level)}, and the pale one a new "
            "measurement, at an exact temperature. Grey marks temperatures beyond the data. In the second figure "
            "the line is taken away: points that follow a curve say that the law does not hold."
        )
        return [Figures(figures, caption)]

    def _new_rate(self) -> list[Part]:
        row, units = self.rates.iloc[self.focus], self.units
        intervals, normals = {MONTE_CARLO: (row["lower"], row["upper"])}, {}
        if not np.isfinite(intervals[MONTE_CARLO]).all():
            return []
        if np.isfinite(row["linear_lower"]):
            intervals[LINEAR] = row["linear_lower"], row["linear_upper"]
            k = float(np.mean(intervals[LINEAR]))
            normals[LINEAR] = k, k * row["total_sd"]
        logs = self.log_rate(row["temperature"]).measured(REPEATS, self.fit.stream("new rates"))
        values = histogram(np.exp(np.minimum(logs, LARGEST_LOG)), intervals, normals)
        values |= {"title": f"k at {units.degrees(row['temperature'])}", "xlabel": f"k{text.rate_unit(self)}"}
        level = percent(self.level)
        caption = f"A new measurement of k, from the joint draws and by linearisation, over their {level} intervals."
        return [
            Figures(
                [Figure("propagated", "The distribution of k against the linearised one", values, "distribution")],
                caption,
            )
        ]

    def _posterior(self) -> list[Part]:
        energy = self.law.energy
        draws = self.fit.parameters.iloc[spread_out(len(self.fit), MOST_POINTS)].rename(columns={energy: "Ea"})
        unlinked = self.fit.stream("unlinked").permutation(draws["ln_A"].to_numpy())
        xlabel, title = (
            f"{energy} ({self.units.energy})",
            f"{energy} by method: median and {percent(self.level)} interval",
        )
        joint = {"draws": draws, "unlinked": unlinked, "limits": draws.quantile([0.002, 0.998]), "xlabel": xlabel}
        energies = {
            "labels": [energy],
            "ends": {m: row.to_numpy()[:, None] for m, row in self.activation_energies.iterrows()},
        }
        figures = [
            Figure("arrhenius_posterior", f"Draws of ln A against {energy}", joint, "pairs"),
            Figure("forest", title, energies | {"title": title, "what": xlabel, "null": np.nan, "ratio": False}),
        ]
        caption = (
            f"A higher {energy} goes with a higher ln A, so the two errors largely cancel in k. The grey points have "
            "the same two margins without that link, which is what quoting each with its own error implies."
        )
        return [Figures(figures, caption), verdict_table(self.comparison.fits, self.comparison.grades)]
