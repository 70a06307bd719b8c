"""Read the CSV output of Stan's sampler and approximations, as CmdStan or rstan's `sample_file` writes it."""

import io
import re
from pathlib import Path

import pandas as pd

from bayes_uq.errors import InputError
from bayes_uq.io.draws.conventions import bracketed, refuse_optimiser


def is_cmdstan(path: Path) -> bool:
    with path.open("rb") as file:
        return re.match(rb"(#.*\n)*# stan_version_major", file.read(200)) is not None


def read_cmdstan(path: Path) -> tuple[pd.DataFrame, int | None]:
    """One chain after its warm-up, with entries named as `theta[1, 2]`; and the limit on its trees' depth."""
    text = path.read_text(encoding="utf-8", errors="replace")
    settings = dict(re.findall(r"^#\s+(\w+) ?= ?(\S+)", text, re.MULTILINE))
    if settings.get("method") == "optimize" or text.startswith("# Point Estimate"):
        raise refuse_optimiser(str(path))
    try:
        table = pd.read_csv(io.StringIO(text), comment="#", dtype=float)
        if "output_samples" in settings:
            table = table.iloc[1:]  # the first row is the variational approximation's mean, not a draw
        elif settings.get("save_warmup") in ("1", "true") and settings.get("algorithm") != "fixed_param":
            warmup = int(settings.get("num_warmup") or settings["warmup"])
            table = table.iloc[-(-warmup // int(settings["thin"])) :]
        depth = int(settings.get("max_depth") or settings.get("max_treedepth") or 0)
    except (ValueError, KeyError) as error:
        raise InputError(f"{str(path)!r} is not whole output of Stan: {error}") from None
    if len(table) and table.iloc[-1].isna().any() and not text.endswith("\n"):
        raise InputError(f"{str(path)!r} ends in the middle of a draw, so Stan did not finish writing it.")
    return table.rename(columns=bracketed), depth or None
