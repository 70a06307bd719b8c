"""The explorer: one page that draws fits made here. Its script computes only the split of the chosen members."""

import base64
import hashlib
from pathlib import Path
from typing import Any

import numpy as np
from markupsafe import Markup

import bayes_uq as uq
from bayes_uq import files
from bayes_uq.arrays import Array
from bayes_uq.files import PAGE_MARKER
from bayes_uq.fits.fit import Fit
from bayes_uq.lessons import EXPLORER, PAGES, data, sine
from bayes_uq.lessons.lesson import TEMPLATES, Setting
from bayes_uq.plots.colours import colour

SIZES = (40, 80, 150, 300, 1000, 3000)
ENSEMBLES = ("bootstrap", sine.TWO_STAGE)
POOL, MOST_MEMBERS = 150, 50  # the members fitted at each size, and those that one ensemble can have
DECIMALS, DIGITS = 4, 4


def write_explorer(path: Path, setting: Setting) -> Path:
    script = Markup(TEMPLATES.get_template("explorer.js").render())
    page = TEMPLATES.get_template("explorer.html").render(
        title=PAGES[EXPLORER],
        results=results(setting),
        script=script,
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        command=setting.command(EXPLORER),
        version=uq.__version__,
    )
    return files.write(path, page.encode(), PAGE_MARKER)


def results(setting: Setting) -> dict[str, Any]:
    """All that the page draws. Each size's rows begin with those of the size before."""
    usual = setting.rows or data.SINE_ROWS
    sizes = sorted({*SIZES, usual})
    rows = data.growing_sine(sizes[-1], setting.seed, setting.rows)
    return {
        "x": sine.X.tolist(),
        "height": sine.HEIGHT,
        "truth": {"mean": _fixed(np.sin(sine.X)), "noise": _fixed(data.sine_noise(sine.X))},
        "points": _fixed(rows.to_numpy()),
        "colours": {name: colour(name) for name in ("nuts", *ENSEMBLES)},
        "methods": ENSEMBLES,
        "mostMembers": MOST_MEMBERS,
        "start": sizes.index(usual),
        "sizes": [_at_size(uq.fit(sine.model(rows.iloc[:size], None), seed=setting.seed)) for size in sizes],
    }


def _at_size(posterior: Fit) -> dict[str, Any]:
    split = uq.split(posterior, sine.GRID, intervals=False)
    fits = [uq.fit(posterior.model, name, POOL, posterior.seed) for name in ENSEMBLES]
    pools = {fit.method: sine.members(fit) for fit in fits}
    return {
        "rows": posterior.model.rows,
        "support": split["support"].tolist(),
        "advice": split["advice"].tolist(),
        "problems": {fit.method: "; ".join(fit.problems) for fit in (posterior, *fits)},
        "posterior": {
            "curves": _fixed(sine.members(posterior.thinned(sine.MOST_LINES))[0]),
            "mean": _fixed(split["mean"].to_numpy()),
            "aleatoric": _significant(split["aleatoric_sd"].to_numpy()),
            "epistemic": _significant(split["epistemic_sd"].to_numpy()),
            "unsteady": split["unsteady"].astype(int).tolist(),
        },
        "pools": {
            name: {"means": _fixed(means), "sds": list(map(_significant, sds))} for name, (means, sds) in pools.items()
        },
    }


def _fixed(values: Array) -> list[Any]:
    return values.round(DECIMALS).tolist()


def _significant(values: Array) -> list[float]:
    return [float(f"{value:.{DIGITS}g}") for value in values]
