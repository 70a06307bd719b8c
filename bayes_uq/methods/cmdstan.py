"""Read CmdStan's CSV output, from its sampler or from its variational methods."""

import io
import re
from pathlib import Path

import pandas as pd

from bayes_uq.errors import InputError

# CmdStan's columns under the names that ArviZ, and our own fits, use
STATISTICS = {
    "energy__": "energy",
    "divergent__": "diverging",
    "treedepth__": "tree_depth",
    "log_p__": "lp",
    "log_g__": "log_q",
}


def is_cmdstan(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(100).startswith(b"# stan_version_major")


def read_cmdstan(path: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """One chain's parameters, named as `theta[1, 2]`, and its statistics. Warm-up draws are not among them."""
    text = path.read_text(encoding="utf-8", errors="replace")
    settings = dict(re.findall(r"^#\s+(\w+) = (\S+)", text, re.MULTILINE))
    try:
        table = pd.read_csv(io.StringIO(text), comment="#", dtype=float)
    except ValueError as error:
        raise InputError(f"{str(path)!r} is not whole CmdStan output: {error}") from None
    method = settings.get("method")
    if method == "variational":
        table = table.iloc[1:]  # the first row is the approximation's mean, not a draw
    elif method == "sample" and settings.get("save_warmup") in ("1", "true"):
        table = table.iloc[-(-int(settings["num_warmup"]) // int(settings["thin"])) :]
    if len(table) and table.iloc[-1].isna().any() and not text.endswith("\n"):
        raise InputError(f"{str(path)!r} ends in the middle of a draw, so CmdStan did not finish writing it.")
    stats = table[[name for name in STATISTICS if name in table]].rename(columns=STATISTICS)
    if "diverging" in stats:
        stats = stats.assign(diverging=stats["diverging"] > 0)
    if "tree_depth" in stats and "max_depth" in settings:
        stats = stats.assign(reached_max_treedepth=stats["tree_depth"] >= int(settings["max_depth"]))
    if method != "variational" or "log_q" not in stats:
        stats = stats.drop(columns=["lp", "log_q"], errors="ignore")
    return table[[name for name in table if not name.endswith("__")]].rename(columns=bracketed), stats


def bracketed(name: str) -> str:
    """theta.1.2 as theta[1, 2]."""
    match = re.fullmatch(r"(\w+)((?:\.\d+)+)", name)
    return f"{match[1]}[{', '.join(match[2][1:].split('.'))}]" if match else name
