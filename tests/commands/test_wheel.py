import os
import shlex
import subprocess
import sys
import zipfile

from tests import small_project
from tokclaims.suite import SUITE_DIRECTORY


def test_the_wheel_runs_a_study_from_any_directory_and_does_not_modify_site_packages(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target=wheel", "-d", tmp_path]
    subprocess.run(build, cwd=SUITE_DIRECTORY, check=True, capture_output=True)
    site_packages = tmp_path / "site packages"
    working_directory = tmp_path / "elsewhere"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name.split("/")[0].split("-")[0] for name in wheel.namelist()} == {"tokclaims"}
        assert not [name for name in wheel.namelist() if name.endswith(".pyc")]
        wheel.extractall(site_packages)
    installed_paths = set(site_packages.rglob("*"))

    (working_directory / "claims").mkdir(parents=True)
    for name in ("conftest.py", "fixtures.py", "claims/__init__.py", "pytest.ini"):
        (working_directory / name).write_text("invalid content, which fails if tokclaims reads it")
    profile = "models.5-gram = false" + small_project.TOKENISERS_ONLY_PROFILE
    (working_directory / "mini.toml").write_text(profile.replace("[0.5, 1]", "[1]"))
    small_project.write_jsonl(working_directory / "text.jsonl", small_project.get_paragraphs(0, 4))
    arguments = "-BP -m tokclaims run -q -n1 --profile mini.toml --corpus text.jsonl"
    result = subprocess.run(
        [sys.executable, *shlex.split(arguments)],
        cwd=working_directory,
        env=os.environ | {"PYTHONPATH": str(site_packages), "TOKCLAIMS_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert "warning" not in result.stdout
    assert (working_directory / "reports/mini-text/index.html").is_file()
    assert set(site_packages.rglob("*")) == installed_paths
