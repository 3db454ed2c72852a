"""The package as users get it: from a wheel, away from the checkout."""

import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
HEAVY = {
    "PIL",
    "anthropic",
    "av",
    "fastapi",
    "google.genai",
    "numpy",
    "openai",
    "scipy",
    "torch",
    "transformers",
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder that holds the unpacked wheel, built from the source archive as pip would."""
    dist, site = tmp_path_factory.mktemp("dist"), tmp_path_factory.mktemp("site")
    command = [sys.executable, "-m", "build", "--no-isolation", "--outdir", dist, ROOT]
    subprocess.run(command, check=True)
    with zipfile.ZipFile(next(dist.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    return site


def run(code, site):
    """All that `code` prints in a new interpreter, where the wheel shadows the checkout."""
    prelude = (
        f"import sys; sys.path.insert(0, {str(site)!r}); import finegrade\n"
        "assert finegrade.__file__.startswith(sys.path[0]), finegrade.__file__\n"
    )
    done = subprocess.run(
        [sys.executable, "-c", prelude + code], cwd=site, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def test_the_wheel_holds_every_source_and_data_file(site):
    def files(folder):
        found = (folder / "finegrade").rglob("*")
        return {p.relative_to(folder) for p in found if p.is_file() and p.suffix != ".pyc"}

    assert files(site) == files(ROOT / "src")


def test_builtin_rubrics_load_from_the_wheel(site):
    code = (
        "from finegrade.rubrics import BUILTIN_RUBRICS, load_rubric\n"
        "for name in BUILTIN_RUBRICS: print(*(c.name for c in load_rubric(name).criteria))"
    )
    assert "Root cause Review Verification" in run(code, site).splitlines()


def test_importing_prints_nothing(site):
    assert run("", site) == ""


def test_importing_loads_nothing_heavy(site):
    loaded = set(run("print(*sys.modules)", site).split())
    assert "finegrade" in loaded
    assert not loaded & HEAVY
