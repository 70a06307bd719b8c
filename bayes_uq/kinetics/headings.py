"""What a column's heading says of its unit, held against the unit that the user stated."""

import re
import unicodedata

from bayes_uq.errors import InputError
from bayes_uq.kinetics.units import MOLAR, TIMES, Units

LETTERS = {"k": "K", "c": "°C", "f": "°F"}
SCALES = {
    "K": r"kelvins?|(?:°|deg(?:rees?|s)?) ?k",
    "°C": r"celsius|celcius|centigrade|(?:°|deg(?:rees?|s)?) ?c|oc",
    "°F": r"fahrenheit|(?:°|deg(?:rees?|s)?) ?f",
    "°R": r"rankine|(?:°|deg(?:rees?|s)?) ?r",
}
# After these, a letter names a thing and not a unit: a type K thermocouple, or sensor C.
LABELS = "type sensor probe sample run channel ch site batch series group zone point position tank lab thermocouple"
ENERGY = r"[mk]?ev|(?:k?j|k?cal) (?:per )?mole?|kj|kcal|(?:k?j|k?cal)mol"
RECIPROCAL = r"(?<![\w.])10*\s*/\s*\(?(?:t|temp\w*|k)(?![a-z])|(?<![a-z])k\s*\^?\(?-1|(?<![a-z])inv(?:erse)?(?![a-z])"


def _plain(heading: str) -> str:
    """In lower case, with camelCase parted, and one sign for a degree and for a minus."""
    text = unicodedata.normalize("NFKC", re.sub("[º˚]", "°", heading)).replace("−", "-")
    return re.sub(r"(?<=[a-z]{3})(?=[A-Z])", " ", text).lower()


def _words(heading: str) -> str:
    return " ".join(re.findall(r"°|[^\W\d_]+|\d+", _plain(heading)))


def _has(pattern: str, words: str) -> bool:
    return bool(re.search(rf"(?<!\S)(?:{pattern})(?!\S)", words))


def scales_in(heading: str) -> list[str]:
    """The scales of temperature that a heading names. A bare letter counts only where a unit would stand."""
    words = _words(heading)
    if named := [scale for scale, pattern in SCALES.items() if _has(pattern, words)]:
        return named
    if bracketed := re.findall(r"[(\[]\s*([kcf])\s*[)\]]", _plain(heading)):
        return [LETTERS[letter] for letter in bracketed]
    tokens = ["", *words.split()]
    return [
        LETTERS[word]
        for place, (before, word) in enumerate(zip(tokens, tokens[1:], strict=False), 2)
        if word in LETTERS
        and (before in ("t", "temp", "temperature", "in") or (place == len(tokens) and before not in LABELS.split()))
    ]


def times_in(text: str) -> set[str]:
    """The units of time that a rate is per, as in 1/s, min^-1, per_hour and L/(mol s)."""
    plain = _plain(re.sub(rf"\b{MOLAR}\b", r"(\1 \2)", text.replace("_", " ")))
    return {
        name
        for name, (unit, _) in TIMES.items()
        if re.search(rf"(?:/|\bper ?)(?:\([^)]*?\b| ?)(?:{unit})\b|\b(?:{unit}) ?\^?[({{]?-1", plain)
    }


def check_headings(units: Units, temperature: str, rate: str, rate_sd: str | None = None) -> None:
    """Refuse a column whose name contradicts what it is taken for."""
    for column, role in {temperature: "a temperature", rate: "a rate constant"}.items():
        if _has(ENERGY, _words(column)):
            raise InputError(f"The column {column!r} has a unit of energy, so it is not {role}. {_FIX}")
    if re.search(RECIPROCAL, _plain(temperature).replace("_", " ")):
        raise InputError(f"The column {temperature!r} says 1 / T, but the temperature itself is needed. {_FIX}")
    if (named := scales_in(temperature)) and units.temperature not in named:
        raise InputError(
            f"The column {temperature!r} says {named[0]}, but the unit was given as {units.temperature}. "
            "State its unit, K or C, or convert and rename it."
        )
    if re.match(r"(?:ln|log|log 10|lg) ?(?:k|rate)\b", _words(rate)):
        raise InputError(f"The column {rate!r} says a logarithm, but the rate constant itself is needed. {_FIX}")
    if rate_sd is not None and "%" in rate_sd and "%" not in rate:
        raise InputError(f"The column {rate_sd!r} is in per cent. Divide it by 100, and give it as log_rate_sd.")
    stated = [(text, per) for text in (units.rate, rate, rate_sd or "") if (per := times_in(text))]
    for text, per in stated[1:]:
        if not per & stated[0][1]:
            raise InputError(
                f"The column {text!r} counts time in {min(per)}, but {stated[0][0]!r} in {min(stated[0][1])}. "
                "No rate is converted: make the units agree."
            )


_FIX = "Choose another column, or convert and rename it."
