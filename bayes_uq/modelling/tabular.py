"""What models of a table share: a formula's columns, the complete rows, the family and the response."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np
import pandas as pd

from bayes_uq.arrays import Array
from bayes_uq.errors import InputError, NotApplicable, listing, unknown
from bayes_uq.families import Family
from bayes_uq.families.binomial import Binomial
from bayes_uq.families.censored import Censored
from bayes_uq.families.normal import Measured, MeasuredOnly, Normal
from bayes_uq.formulas.codings import Coding
from bayes_uq.formulas.expressions import evaluate, names_in, spell
from bayes_uq.formulas.groups import GroupTerm
from bayes_uq.formulas.parsing import (
    Grouped,
    expand,
    parse_formula,
    self_contained,
    split_terms,
    term_columns,
    term_factors,
)
from bayes_uq.formulas.terms import Term
from bayes_uq.modelling.censoring import SIDES, Censoring
from bayes_uq.modelling.observations import Observations
from bayes_uq.modelling.origin import origin_of
from bayes_uq.modelling.parts import BaseModel, Record
from bayes_uq.modelling.response import Response, columns_of, family_named, numbers_of, whole
from bayes_uq.modelling.weights import are_whole, check_weights, counted, weights_note
from bayes_uq.tables.frames import (
    as_frame,
    as_labels,
    empty_ranks,
    is_ranked,
    new_labels,
    new_rows,
    ranked,
    training_rows,
)

MOST_UNWEIGHTED = 1_000_000


class TabularModel(BaseModel):
    """`settings` holds the constructor's arguments, so that they and `data` rebuild the model."""

    unknowns: tuple[str, ...] = ()  # of a nonlinear formula; each can have a formula of its own
    _rebuildable = True
    _censoring: Censoring | None = None
    _saved: Record | None = None  # while loading: a saved fit keeps the prior that it was fitted under

    def __init__(
        self,
        formula: str,
        data: Any,
        family: str | None,
        formulas: Mapping[str, str | None],
        *,
        offset: str | None = None,
        trials: str | None = None,
        se: str | None = None,
        reference: str | Mapping[str, object] | None = None,
        link: str | None = None,
        levels: Sequence[object] | None = None,
        weights: str | None = None,
        left_censored: str | None = None,
        right_censored: str | None = None,
        may_rank: bool = False,
        named: Sequence[str] = (),
    ) -> None:
        """`formulas` has the right sides of the family's other parameters, by their names.

        With `may_rank`, an ordered Categorical makes the family ordinal. `named` are the parameters that have priors.
        """
        options = {"offset": offset, "trials": trials, "se": se, "link": link, "weights": weights}
        options |= {"left_censored": left_censored, "right_censored": right_censored}
        texts, sides = (
            {key: _text(key, value) for key, value in given.items() if value is not None}
            for given in (options, formulas)
        )
        frame = as_frame(data)
        if self._saved is None:
            aside = [name for key, text in texts.items() if key != "link" for name in columns_of(text, frame.columns)]
            formula = self_contained(formula, frame.columns, aside)
        parsed = parse_formula(formula, frame.columns)
        self.response, self.offset = parsed.response, _once("offset", parsed.offset, texts.get("offset"))
        self.trials, self.se = _once("trials", parsed.trials, texts.get("trials")), texts.get("se")
        self.formulas: dict[str, str] = {name: side.split("~")[-1].strip() for name, side in sides.items()}
        if reference is not None and not isinstance(reference, Mapping):
            reference = {self.response: reference}
        reference = {name: str(level) for name, level in (reference or {}).items()}
        chosen = _family(family, self.trials, self.se, self.formulas)
        if levels is not None:
            frame, chosen = ranked(frame, self.response, levels), chosen or family_named("ordinal")
        if marks := {option: texts[option] for option in SIDES if option in texts}:
            self._censoring = Censoring(marks)
        self._weights = texts.get("weights")
        self._sides: dict[str, tuple[str, list[Term]]] = {}
        for name, side in {"": parsed.terms, **self.formulas}.items():
            fixed, terms = split_terms(side, frame.columns)
            self._sides[name] = fixed, [GroupTerm(t, frame.columns) if isinstance(t, Grouped) else t for t in terms]
        self._read_rows(frame, reference)
        may_rank = may_rank and is_ranked(frame, self.response) and not self._by_class(reference, named)
        self._read_response(chosen, may_rank, texts.get("link"))
        if self.family.ordered:
            self._check_ranks(frame, reference, stated=chosen is not None)
        self._check_options()
        if self.unknowns:  # the location's side only named the columns of their expression
            del self._sides[""]
        self.known = self.known_of(self.data)
        self.y = self._y_of(self.data, self.known)
        if self.trials and (moved := np.abs(self.y - numbers_of(self.response, self.data))).max() > 1e-6:
            self.notes += (
                f"In {np.count_nonzero(moved > 1e-6):,} rows {self.response} comes from a rounded share, and was "
                f"taken as the nearest whole number (at most {moved.max():.2g} away).",
            )
        self.settings: dict[str, Any] = {"formula": formula, "family": self.family.name, "reference": reference}
        self.settings |= {"formulas": sides, **texts}

    def _read_rows(self, frame: pd.DataFrame, reference: dict[str, str]) -> None:
        columns, fixed = frame.columns, [side for side, _ in self._sides.values()]
        terms = [term for _, own in self._sides.values() for term in own]
        inputs = [*(term_columns(side, columns) for side in fixed), *(term.columns for term in terms)]
        extra = [columns_of(text, columns) for text in (self.offset, self.trials, self.se) if text]
        self.inputs, numbers = (tuple(dict.fromkeys(chain(*names))) for names in (inputs, inputs + extra))
        self.groups = tuple(dict.fromkeys(name for term in terms for name in term.groups))
        self.needs = tuple(dict.fromkeys([*numbers, *self.groups]))
        self._labels = tuple(name for name in self.groups if name not in numbers)  # only labels, so a new one will do
        if self.response in (*self.inputs, *self.groups):
            raise InputError(f"The response {self.response!r} is also among its own predictors.")
        marks = self._censoring.texts.values() if self._censoring else ()
        self._outcome = tuple(dict.fromkeys(chain(*(columns_of(text, columns) for text in (self.response, *marks)))))
        for text in filter(None, (self.trials, self.se)):
            own = columns_of(text, columns)
            if set(own) & set(self._outcome) and (len(own) > 1 or self.response in own):  # not n in p(share * n, n)
                self.telling += tuple(name for name in own if name not in self.inputs)
        used = dict.fromkeys(
            [*self._outcome, *self.needs, *(columns_of(self._weights, columns) if self._weights else ())]
        )
        sides = [*fixed, *(term.side for term in terms if isinstance(term, GroupTerm))]
        factors = [*(name for side in sides for name in term_factors(side, columns)), *self._labels]
        by = [name for term in terms if not term.groups for name in term.factors]
        rows = training_rows(frame, used, reference, [*by, *factors])
        if self._weights:
            check_weights(self._weights, weights := whole(numbers_of(self._weights, rows.frame)))
            notes = [weights_note(self._weights, weights[weights > 0])]
            if len(kept := rows.kept[weights > 0]) < len(weights):  # their levels go with them
                notes.append(f"{len(weights) - len(kept):,} rows of weight 0 are left out.")
                rows = replace(rows, frame=training_rows(frame.iloc[kept], used, reference, [*by, *factors]).frame)
            self.weights, rows = weights[weights > 0], replace(rows, kept=kept, notes=(*rows.notes, *notes))
        for name in (*self._labels, *by):
            rows.frame[name] = as_labels(rows.frame[name])
        self.data, self.dropped, self.dates, self.notes = rows.frame, rows.dropped, rows.dates, rows.notes
        self._source = frame, rows.kept

    def _by_class(self, reference: Mapping[str, str], named: Sequence[str]) -> bool:
        """Whether the statement has a meaning only where each class has coefficients of its own."""
        suffixes = tuple(f"[{level}]" for level in self.data[self.response].cat.categories)
        own = any(str(name).endswith(suffixes) and not str(name).startswith("gap[") for name in named)
        return own or self.response in reference or () not in expand(self._sides[""][0], tuple(self.data.columns))

    def _read_response(self, family: type[Family] | None, may_rank: bool, link: str | None) -> None:
        numeric = self.response not in self.data or self.data[self.response].dtype == float
        if self._censoring and family is None and not may_rank and numeric:
            family = Normal
            self.notes += (f"No family was given; {self.response!r} is numeric, so the family is {family.name}.",)
        response = Response.of(self.response, self.data, family, may_rank).linked(link)
        self._response = response.anchored(self.data, self.weights)
        self.family, self.notes = self._response.family, self.notes + response.notes
        if self._censoring is None:
            return
        if self.family.discrete:
            raise InputError(
                f"Only a continuous y can be censored, and the {self.family.name} family is not continuous. "
                f"Leave out {' and '.join(self._censoring.texts)}, or choose another family."
            )
        weights = np.ones(len(self.data)) if self.weights is None else self.weights
        self._censoring = self._censoring.learnt(self.data, response.y(self.data), weights)
        self.family = Censored(base=self.family)
        self.notes += self._censoring.notes(self.data, self.response)

    def _check_ranks(self, frame: pd.DataFrame, reference: Mapping[str, str], stated: bool) -> None:
        if self.response in reference:
            raise InputError(f"The levels of {self.response!r} are in order, so the ordinal family takes no reference.")
        if self.response not in frame or self.data[self.response].dtype != "category":
            return
        if empty := empty_ranks(frame, self.response, list(self.family.classes)):
            cause = f"No row has the level {listing(empty)} of {self.response!r}, so the data cannot place its cuts"
            if stated:
                raise InputError(f"{cause}. Remove that level, as cat.remove_unused_categories() does.")
            self.notes += (f"{cause}. It is left out, and gets no probability.",)

    def _check_options(self) -> None:
        name, others = self.family.name, [parameter.name for parameter in self.family.parameters[1:]]
        for option in self.formulas.keys() - {*others, *self.unknowns}:
            if self.unknowns:
                raise unknown("unknown or parameter to take a formula called", option, [*self.unknowns, *others])
            instead = (
                f"Beside its location it has {' and '.join(others)}."
                if others
                else "Leave it out, or choose another family."
            )
            raise InputError(f"The {name} family has no {option} to take a formula. {instead}")
        if self.offset and len(self.family.locations) > 1:
            raise InputError(f"The {name} family has several linear predictors, so it takes no offset.")

    @property
    def origin(self) -> dict[str, Any] | None:  # type: ignore[override]
        if "_origin" not in vars(self):
            self._origin: dict[str, Any] | None = origin_of(*self._source, columns_of(self.response, self.data.columns))
        return self._origin

    @cached_property
    def observations(self) -> Observations:
        return Observations(self.family, self.y, self.known, self.offset_of(self.data), self.weights)

    def offset_of(self, frame: pd.DataFrame) -> Array:
        return numbers_of(self.offset, frame) if self.offset else np.zeros(len(frame))

    def arguments(self, frame: pd.DataFrame) -> list[tuple[tuple[str, ...], Array]]:
        names = tuple(self.data.columns)
        variables = {v.label: v for side, _ in self._sides.values() for t in expand(side, names) for v in t}
        numeric = [v for v in variables.values() if v.column not in self.factors]
        found = [(v.columns, evaluate(Coding(v, self.data).argument, frame)) for v in numeric]
        curved = (own for _, terms in self._sides.values() for term in terms for own in term.arguments)
        found += [(names_in(own), evaluate(own, frame)) for own in curved if spell(own) not in variables]
        return [*found, (tuple(columns_of(self.offset, names)), self.offset_of(frame))] if self.offset else found

    def crossed(self) -> list[tuple[str, ...]]:
        products = (term for side, _ in self._sides.values() for term in expand(side, tuple(self.data.columns)))
        curves = [term.columns for _, terms in self._sides.values() for term in terms if term.arguments]
        return [tuple(dict.fromkeys(name for own in term for name in own.columns)) for term in products] + curves

    def known_of(self, frame: pd.DataFrame) -> Array:
        text = self.trials or self.se
        known = numbers_of(text, frame) if text else np.ones(len(frame))
        known = whole(known) if self.trials else known
        self.family.check_known(known)
        if self._censoring is None or not set(self._outcome) <= set(frame.columns):
            return known
        cells = frame[list(dict.fromkeys([*self._outcome, *self.needs]))]
        return np.column_stack([known, self._censoring.limits(cells, self._response.y(frame))])

    def weights_of(self, frame: pd.DataFrame) -> Array | None:
        """Those of rows from `observed`, if they came with any."""
        if not self._weights or not set(columns_of(self._weights, self.data.columns)) <= set(frame.columns):
            return None
        check_weights(self._weights, weights := whole(numbers_of(self._weights, frame)))
        return weights

    @property
    def counted(self) -> Array | None:
        """Positions of rows that are distributed as the observations are; None if the rows themselves are."""
        return None if self.weights is None else counted(self.weights)

    def unweighted(self) -> Self:
        if self.weights is None:
            return self
        if not are_whole(self.weights) or self.count > MOST_UNWEIGHTED:
            raise NotApplicable(
                "New data need a response for each observation that a row stands for, so the weights must be whole "
                f"numbers that add up to at most {MOST_UNWEIGHTED:,}."
            )
        return self.with_rows(np.repeat(np.arange(self.rows), self.weights.astype(int)))._changed(weights=None)

    def new_rows(self, at: Any) -> tuple[pd.DataFrame, Array]:
        return self._typed(at, self.needs)

    def _typed(self, at: Any, columns: Sequence[str]) -> tuple[pd.DataFrame, Array]:
        """A group's label may be new, empty or left out. The row is then in a group that the fit never saw."""
        given = as_frame(at)
        frame, complete = new_rows(given, self.data, [name for name in columns if name not in self._labels], self.dates)
        labels = {name: new_labels(given, name, self.data[name].cat.categories) for name in self._labels}
        return frame.assign(**labels)[list(columns)], complete

    def observed(self, data: Any) -> tuple[pd.DataFrame, Array, int]:
        given, needed = as_frame(data), (*self._outcome, *self.needs)
        frame, complete = self._typed(given, [name for name in self.data if name in needed or name in given])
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
        other.y = self.family.seen(other.y, self.known)
        self.family.check(other.y, self.known)
        return other

    @abstractmethod
    def with_rows(self, positions: Array) -> Self:
        """The same design and priors on these training rows, which may repeat."""

    def restated(self, positions: Array) -> Self:
        """The same statement on those rows alone, which then set its design and its default priors."""
        source, kept = self._source
        other = type(self)(data=source.iloc[kept[positions]], **self.settings)
        ours = 1 if self.weights is None else self.weights[positions]
        theirs = 1 if other.weights is None else other.weights
        if not (np.allclose(other.y, self.y[positions]) and np.all(ours == theirs)):
            raise NotApplicable("On a part of its table this model would have other responses or weights.")
        return other

    def _with_rows(self, positions: Array, **attributes: Any) -> Self:
        rows: dict[str, Any] = {"data": self.data.iloc[positions].reset_index(drop=True), "y": self.y[positions]}
        rows |= {"known": self.known[positions], "weights": None if self.weights is None else self.weights[positions]}
        rows["_source"] = self._source[0], self._source[1][positions]
        return self._changed(**rows, **attributes, _origin=None, _rebuildable=False)

    def _statement(self, *details: str) -> list[str]:
        labels = {"offset": "offset", "trials": "trials", "se": "known standard error", "weights": "weights"}
        labels |= {"left_censored": "left-censored where", "right_censored": "right-censored where"}
        first = f"{self.settings['formula'].strip()}   ({self.family.name}; link: {self.family.link})"
        return [
            first,
            *details,
            *(f"{label}: {self.settings[key]}" for key, label in labels.items() if key in self.settings),
        ]

    def _distinctions(self) -> list[object]:
        """Numbers and not the statement, so that another spelling of the same model gives the same draws."""
        link = [self.family.link] if self.family.link in self.family.links[1:] else []
        return [self.fingerprint, self.family.name, self.known, self.observations.offset, *link]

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
        model = cls.__new__(cls)
        model._saved = record
        cls.__init__(model, data=data, **settings["arguments"])
        del model._saved
        model._origin = settings.get("origin")
        model.dropped = settings["dropped"]
        model.notes, model.dates = tuple(settings["notes"]), tuple(settings["dates"])
        return model


def all_formulas(formulas: Mapping[str, str] | None, **short: str | None) -> dict[str, str | None]:
    """`formulas`, with those that have an argument of their own."""
    if not isinstance(formulas, Mapping | None):
        raise InputError(f"formulas is a dict such as {{'sigma': 'x'}}, not {formulas!r:.40}.")
    for name in (formulas or {}).keys() & {name for name, side in short.items() if side is not None}:
        raise InputError(f"The formula of {name} is given twice.")
    return {**short, **(formulas or {})}


def _text(option: str, value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float) or not str(value).strip():
        raise InputError(f"{option} must be text, such as a column's name, not {type(value).__name__} {value!r:.40}.")
    return str(value)


def _once(what: str, in_formula: str | None, as_option: str | None) -> str | None:
    if in_formula and as_option:
        raise InputError(f"The {what} is given twice: {in_formula!r} in the formula, and {as_option!r}.")
    return in_formula or as_option


def _family(name: str | None, trials: str | None, se: str | None, formulas: dict[str, str]) -> type[Family] | None:
    """The family that the name and the options imply, if they imply one."""
    family = family_named(name) if name is not None else Binomial if trials else Normal if se else None
    if family is Binomial and not trials:
        raise InputError("The binomial family needs the number of trials: write p(successes, trials) ~ ... .")
    if family and trials and family is not Binomial:
        raise InputError(f"Only the binomial family takes trials, not the {family.name}.")
    if family and se and family is not Normal:
        raise InputError(f"Only the normal family takes known standard errors, not the {family.name}.")
    if se and formulas.get("sigma") == "0":
        del formulas["sigma"]
        return MeasuredOnly
    return Measured if se else family
