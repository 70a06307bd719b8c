"""What models of a table share: a formula's columns, the complete rows, the family and the response."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from bayes_uq.arrays import Array
from bayes_uq.errors import InputError, unknown
from bayes_uq.families import Family
from bayes_uq.families.binomial import Binomial
from bayes_uq.families.normal import Measured, MeasuredOnly, Normal
from bayes_uq.formulas.codings import Coding
from bayes_uq.formulas.expressions import evaluate
from bayes_uq.formulas.parsing import expand, parse_formula, term_columns, term_factors
from bayes_uq.modelling.base import BaseModel, Record, Replicates
from bayes_uq.modelling.origin import origin_of
from bayes_uq.modelling.response import Response, columns_of, family_named, numbers_of, whole
from bayes_uq.tables.frames import as_frame, new_rows, training_rows


class TabularModel(BaseModel):
    """`settings` holds the constructor's arguments, so that they and `data` rebuild the model."""

    _rebuildable = True

    def __init__(
        self,
        formula: str,
        data: Any,
        family: str | None,
        *,
        sigma: str | None = None,
        alpha: str | None = None,
        offset: str | None = None,
        trials: str | None = None,
        se: str | None = None,
        reference: str | Mapping[str, object] | None = None,
    ) -> None:
        texts = {"sigma": sigma, "alpha": alpha, "offset": offset, "trials": trials, "se": se}
        texts = {key: _text(key, value) for key, value in texts.items() if value is not None}
        frame = as_frame(data)
        parsed = parse_formula(formula, frame.columns)
        self.response, self.terms = parsed.response, parsed.terms
        self.offset = _once("offset", parsed.offset, texts.get("offset"))
        self.trials, self.se = _once("trials", parsed.trials, texts.get("trials")), texts.get("se")
        self.scale_terms = (texts.get("sigma") or texts.get("alpha") or "1").split("~")[-1].strip()
        if reference is not None and not isinstance(reference, Mapping):
            reference = {self.response: reference}
        reference = {name: str(level) for name, level in (reference or {}).items()}
        chosen = _family(family, self.trials, self.se, self.scale_terms)
        if chosen is MeasuredOnly:
            self.scale_terms = "1"
            del texts["sigma"]
        self._read_rows(frame, reference)
        self._response = Response.of(self.response, self.data, chosen)
        self.family = self._response.family
        self.notes += self._response.notes
        self._check_options(texts)
        self.known = self.known_of(self.data)
        self.y = self._y_of(self.data, self.known)
        if self.trials and (moved := np.abs(self.y - numbers_of(self.response, self.data))).max() > 1e-6:
            self.notes += (
                f"In {np.count_nonzero(moved > 1e-6):,} rows {self.response} comes from a rounded share, and was "
                f"taken as the nearest whole number (at most {moved.max():.2g} away).",
            )
        given = texts | ({"sigma": "0"} if chosen is MeasuredOnly else {})
        self.settings: dict[str, Any] = {
            "formula": formula,
            "family": self.family.name,
            "reference": reference,
            **given,
        }

    def _read_rows(self, frame: pd.DataFrame, reference: dict[str, str]) -> None:
        sides = self.terms, self.scale_terms
        self.inputs = tuple(dict.fromkeys(name for side in sides for name in term_columns(side, frame.columns)))
        extra = [
            name for text in (self.offset, self.trials, self.se) if text for name in columns_of(text, frame.columns)
        ]
        self.needs = tuple(dict.fromkeys([*self.inputs, *extra]))
        used = dict.fromkeys([*columns_of(self.response, frame.columns), *self.needs])
        if self.response in self.inputs:
            raise InputError(f"The response {self.response!r} is also among its own predictors.")
        factors = [name for side in sides for name in term_factors(side, frame.columns)]
        training = training_rows(frame, used, reference, factors)
        self._source = frame, training.kept
        self.origin = origin_of(frame, training.kept, columns_of(self.response, frame.columns))
        self.data, self.dropped, self.dates, self.notes = (
            training.frame,
            training.dropped,
            training.dates,
            training.notes,
        )

    def _check_options(self, texts: Mapping[str, object]) -> None:
        name, scale = self.family.name, self.family.scale_name
        for option in {"sigma", "alpha"} & texts.keys() - {scale}:
            instead = f"Its scale is {scale}." if scale else "Leave it out, or choose another family."
            raise InputError(f"The {name} family has no {option} to take a formula. {instead}")
        if self.offset and len(self.family.outputs) > 1:
            raise InputError(f"The {name} family has several linear predictors, so it takes no offset.")

    def offset_of(self, frame: pd.DataFrame) -> Array:
        return numbers_of(self.offset, frame) if self.offset else np.zeros(len(frame))

    def arguments(self, frame: pd.DataFrame) -> list[tuple[tuple[str, ...], Array]]:
        names = tuple(self.data.columns)
        variables = {v.label: v for side in (self.terms, self.scale_terms) for t in expand(side, names) for v in t}
        numeric = [v for v in variables.values() if v.column not in self.factors]
        found = [(v.columns, evaluate(Coding(v, self.data).argument, frame)) for v in numeric]
        return [*found, (tuple(columns_of(self.offset, names)), self.offset_of(frame))] if self.offset else found

    def known_of(self, frame: pd.DataFrame) -> Array:
        text = self.trials or self.se
        known = numbers_of(text, frame) if text else np.ones(len(frame))
        known = whole(known) if self.trials else known
        self.family.check_known(known)
        return known

    def observed(self, data: Any) -> tuple[pd.DataFrame, Array, int]:
        frame, complete = new_rows(data, self.data, self.data.columns, self.dates)
        frame = frame[complete].reset_index(drop=True)
        return frame, self._y_of(frame, self.known_of(frame)), int((~complete).sum())

    def _y_of(self, frame: pd.DataFrame, known: Array) -> Array:
        y = self._response.y(frame, known if self.trials else None)
        self.family.check(y, known)
        return y

    def labels(self, groups: Any) -> Array:
        """The column need not be in the formula, and labels may include those of the rows left out."""
        source, kept = self._source
        if isinstance(groups, str) and groups not in self.data:
            if groups not in source:
                raise unknown("column for the groups called", groups, source.columns)
            return source[groups].iloc[kept].replace(r"^\s*$", None, regex=True).to_numpy()
        labels = super().labels(groups)
        return labels[kept] if labels.shape == (len(source),) != (self.rows,) else labels

    def with_response(self, y: Array) -> Self:
        other = super().with_response(y)
        self.family.check(other.y, self.known)
        return other

    def _member_arrays(self, replicates: Replicates, slots: tuple[int, int, int]) -> dict[int, Array]:
        """Of the weights and the family kernel's two inputs, those that differ by member, under a plan's `slots`."""
        encoded: Sequence[Array | None] = None, None
        if replicates.responses is not None:
            with np.errstate(all="ignore"):
                encoded = self.family.encode(replicates.responses, self.known)[:2]
        pairs = zip(slots, (replicates.weights, *encoded), strict=True)
        return {slot: np.ascontiguousarray(a, dtype=float) for slot, a in pairs if a is not None and a.ndim == 2}

    def _with_rows(self, positions: Array, **attributes: Any) -> Self:
        rows: dict[str, Any] = {"data": self.data.iloc[positions].reset_index(drop=True), "y": self.y[positions]}
        rows |= {"known": self.known[positions], "weights": None if self.weights is None else self.weights[positions]}
        rows["_source"] = self._source[0], self._source[1][positions]
        return self._changed(**rows, **attributes, origin=None, _rebuildable=False)

    def extra_lines(self) -> list[str]:
        """The parts of the likelihood that the formula does not show."""
        labels = {"offset": "offset", "trials": "trials", "se": "known standard error"}
        return [f"{label}: {self.settings[key]}" for key, label in labels.items() if key in self.settings]

    def record(self) -> Record:
        if not self._rebuildable:
            raise InputError(
                "A model from with_rows took its design from rows that it no longer has. It cannot be saved."
            )
        facts = {"dropped": self.dropped, "notes": list(self.notes), "dates": list(self.dates)}
        return Record({"arguments": self.settings, **facts, "origin": self.origin}, self.data)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        settings = record.settings
        data = record.data.copy(deep=False)
        for name in data.select_dtypes("category"):  # the order of the levels was settled when it was fitted
            data[name] = data[name].cat.as_ordered()
        model = cls.__new__(cls, data=data, **settings["arguments"])
        vars(model)["_saved"] = record  # a saved fit keeps the prior that it was fitted under
        model.__init__(data=data, **settings["arguments"])  # type: ignore[misc]
        model.origin = settings.get("origin")
        model.dropped, model.notes, model.dates = (
            settings["dropped"],
            tuple(settings["notes"]),
            tuple(settings["dates"]),
        )
        return model


def _text(option: str, value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float) or not str(value).strip():
        raise InputError(f"{option} must be text, such as a column's name, not {type(value).__name__} {value!r:.40}.")
    return str(value)


def _once(what: str, in_formula: str | None, as_option: str | None) -> str | None:
    if in_formula and as_option:
        raise InputError(f"The {what} is given twice: {in_formula!r} in the formula, and {as_option!r}.")
    return in_formula or as_option


def _family(name: str | None, trials: str | None, se: str | None, scale_terms: str) -> type[Family] | None:
    """The family that the name and the options imply, if they imply one."""
    family = family_named(name) if name is not None else Binomial if trials else Normal if se else None
    if family is Binomial and not trials:
        raise InputError("The binomial family needs the number of trials: write p(successes, trials) ~ ... .")
    if family and trials and family is not Binomial:
        raise InputError(f"Only the binomial family takes trials, not the {family.name}.")
    if family and se and family is not Normal:
        raise InputError(f"Only the normal family takes known standard errors, not the {family.name}.")
    if se:
        return MeasuredOnly if scale_terms == "0" else Measured
    return family
