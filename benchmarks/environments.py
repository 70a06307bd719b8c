"""Install the peers under .peers/, apart from the project, unless they are there already."""

import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
PEERS = (HERE / ".peers").resolve()
PEER_PYTHON = PEERS / "python/bin/python"
CONDA_PREFIX = PEERS / "cmdstan"
CMDSTAN = CONDA_PREFIX / "bin/cmdstan"
R_PREFIX = PEERS / "r"
RSCRIPT = R_PREFIX / "bin/Rscript"
R_PACKAGES = ("lme4", "mgcv")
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


def conda(*arguments) -> bool:
    program = next(filter(shutil.which, ["micromamba", "mamba", "conda"]), None)
    return program is not None and succeeds(program, *arguments)


def from_conda_forge(prefix: Path, *packages: str) -> bool:
    return conda("create", "-y", "-p", prefix, "--override-channels", "-c", "conda-forge", *packages)


def compile_stan(source: Path) -> bool:
    """Into a program with the source's name, in .peers/."""
    if not CMDSTAN.exists():
        from_conda_forge(CONDA_PREFIX, "cmdstan")
        # The packaged main.o was built for another instruction set, and so for another alignment in Eigen.
        (CMDSTAN / "src/cmdstan/main.o").unlink(missing_ok=True)
    program = PEERS / source.stem
    program.unlink(missing_ok=True)
    shutil.copyfile(source, PEERS / source.name)
    return conda("run", "-p", CONDA_PREFIX, "make", "-C", CMDSTAN, *STAN_FLAGS, program)


def install_r(source: Path) -> bool:
    found = all((R_PREFIX / "lib/R/library" / name).exists() for name in R_PACKAGES)
    return found or from_conda_forge(R_PREFIX, *(f"r-{name}" for name in R_PACKAGES))


STEPS = {".txt": install_python_peers, ".stan": compile_stan, ".R": install_r}  # by the kind of file that needs it


def set_up(*sources: str) -> None:
    """Redo each step whose source has changed since it last worked. A failure shows up as a missing peer."""
    PEERS.mkdir(exist_ok=True)
    for source in (HERE / name for name in sources):
        stamp, text = PEERS / f"{source.name}.done", source.read_text()
        if not (stamp.exists() and stamp.read_text() == text) and STEPS[source.suffix](source):
            stamp.write_text(text)
