"""Install the peers under .peers/, apart from the project, unless they are there already."""

import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
PEERS = HERE / ".peers"
PEER_PYTHON = PEERS / "python/bin/python"
CONDA_PREFIX = PEERS / "cmdstan"
CMDSTAN = CONDA_PREFIX / "bin/cmdstan"
STAN_PROGRAM = PEERS / "regression"
STAN_FLAGS = ["STAN_NO_RANGE_CHECKS=true", "STANCFLAGS=--O1", "CXXFLAGS_OPTIM=-march=native"]


def succeeds(*command) -> bool:
    return subprocess.run(command, stdout=sys.stderr).returncode == 0


def install_python_peers(requirements: Path) -> bool:
    if not shutil.which("uv"):
        return False
    if not PEER_PYTHON.exists():
        succeeds("uv", "venv", "--python", sys.executable, PEERS / "python")
    install = ["uv", "pip", "install", "--compile-bytecode", "--python", PEER_PYTHON]
    if succeeds(*install, "-r", requirements):
        return True
    for package in requirements.read_text().split():  # one peer that cannot be had must not cost the rest
        succeeds(*install, package)
    return False


def compile_stan(source: Path) -> bool:
    conda = next(filter(shutil.which, ["micromamba", "mamba", "conda"]), None)
    if conda is None:
        return False
    if not CMDSTAN.exists():
        succeeds(conda, "create", "-y", "-p", CONDA_PREFIX, "--override-channels", "-c", "conda-forge", "cmdstan")
    STAN_PROGRAM.unlink(missing_ok=True)
    shutil.copyfile(source, STAN_PROGRAM.with_suffix(".stan"))
    # The packaged main.o was built for another instruction set, and so for another alignment in Eigen.
    (CMDSTAN / "src/cmdstan/main.o").unlink(missing_ok=True)
    return succeeds(conda, "run", "-p", CONDA_PREFIX, "make", "-C", CMDSTAN, *STAN_FLAGS, STAN_PROGRAM)


def set_up() -> None:
    """Redo each step whose source has changed since it last worked. A failure shows up as a missing peer."""
    PEERS.mkdir(exist_ok=True)
    for source, step in [("requirements.txt", install_python_peers), ("sides/regression.stan", compile_stan)]:
        stamp, text = PEERS / f"{step.__name__}.done", (HERE / source).read_text()
        if not (stamp.exists() and stamp.read_text() == text) and step(HERE / source):
            stamp.write_text(text)
