import os
import shutil
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import HealthCheck, settings

ROOT = Path(__file__).parent.parent

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def skip_unless(present, reason):
    """Skip on a user's machine; fail in CI, which has to run everything."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def shared():
    """The folder of outside data and reference answers, which may not be redistributed."""
    folder = Path(os.environ.get("BAYES_UQ_REFERENCE_DATA", ROOT.parent / "shared" / "data"))
    skip_unless(folder.is_dir(), "the reference data are absent (set BAYES_UQ_REFERENCE_DATA)")
    return folder


@pytest.fixture(scope="session")
def browser():
    """Headless Chromium, driven by Playwright."""
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    skip_unless(path, "Chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        instance = playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])
        yield instance
        instance.close()


@pytest.fixture(scope="session")
def sine():
    return pd.read_csv(ROOT / "models" / "sine.csv")


@pytest.fixture(scope="session")
def two_classes():
    return pd.read_csv(ROOT / "models" / "two_classes.csv")
