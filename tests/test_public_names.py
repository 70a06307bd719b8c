import subprocess
import sys

from mypy import api

import bayes_uq as uq

PROGRAM = """import bayes_uq as uq
reveal_type(uq.fit(uq.Model("y ~ x", {}), "laplace"))
uq.nonsense
uq.split("not a fit")
"""


def test_a_type_checker_sees_the_signatures(request, monkeypatch):
    monkeypatch.chdir(request.config.rootpath)
    options = ["--config-file", "", "--follow-imports", "silent", "--ignore-missing-imports", "--no-site-packages"]
    lines = api.run([*options, "--cache-dir", str(request.config.cache.mkdir("mypy")), "-c", PROGRAM])[0].splitlines()
    assert 'Revealed type is "bayes_uq.fits.fit.Fit"' in lines[0]
    assert 'Module has no attribute "nonsense"' in lines[1]
    assert 'incompatible type "str"; expected "Fit"' in lines[2]


def test_every_public_name_exists_and_none_is_loaded_early():
    assert {"fit", "Fit", "Traits"} <= set(dir(uq)) and not hasattr(uq, "nonsense")
    assert all(callable(getattr(uq, name)) for name in uq.__all__)
    subprocess.run([sys.executable, "-c", "import sys, bayes_uq; assert 'numpy' not in sys.modules"], check=True)
