"""For hosts such as Databricks, where a job is one call: start torchrun, and copy the model to lasting storage."""

import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from upturn.errors import UpturnError


def torchrun(processes: str, arguments: Sequence[str]) -> None:
    """Run `upturn train-chatbot` with these arguments in several processes on this machine."""
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", processes]
    loopback = ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0", "--local-addr", "127.0.0.1"]
    command = [*launcher, *loopback, "--module", "--", "upturn", "train-chatbot", *arguments]
    if subprocess.run(command, check=False).returncode:
        raise UpturnError("Training failed. The reason is in the output above.")


def publish(output: Path, destination: Path) -> None:
    """Copy the model and its card, without the checkpoint. A Volume takes only whole files, written in order."""
    destination.mkdir(parents=True, exist_ok=True)
    for file in output.iterdir():
        if file.is_file():
            shutil.copyfile(file, destination / file.name)
