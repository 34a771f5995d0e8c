import subprocess
import sys
import venv
from pathlib import Path

import pytest

from support.user import read_table

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]


def test_the_wheel_and_a_git_url_each_run_the_main_job_outside_the_checkout(tmp_path):
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, ROOT], check=True)
    venv.create(tmp_path / "new", with_pip=True)
    pip, upturn = (tmp_path / "new/bin" / name for name in ("pip", "upturn"))
    for number, source in enumerate([next(tmp_path.glob("*.whl")), f"git+{ROOT.as_uri()}"]):
        subprocess.run([pip, "install", "-q", source], check=True)
        (folder := tmp_path / f"anywhere{number}").mkdir()
        subprocess.run([upturn, "run"], cwd=folder, check=True)
        assert len(read_table(folder / "sample-warehouse", "pt_dialogues")) > 35
        subprocess.run([pip, "uninstall", "-q", "-y", "upturn"], check=True)
