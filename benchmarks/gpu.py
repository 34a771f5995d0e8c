"""Time and profile every GPU row, on a host that needs no Java, no Spark and no network.

python benchmarks/gpu.py pack FOLDER TEXT_FILE...   # where there is a network: the tokenizers and the texts
python benchmarks/gpu.py run FOLDER PROFILES        # on the GPU's host
"""

import os
import sys
from pathlib import Path

import transformers

TOKENIZERS = {"bert": "google-bert/bert-base-cased", "gpt2": "distilbert/distilgpt2"}
ROWS = ["gpu_labels", "gpu_judge", "fine_tuning", "replies"]


def pack(folder, *texts):
    for name, model in TOKENIZERS.items():
        transformers.AutoTokenizer.from_pretrained(model).save_pretrained(folder / name)
        transformers.AutoConfig.from_pretrained(model).save_pretrained(folder / name)
    (folder / "texts.txt").write_text("\n".join(file.read_text("utf-8") for file in texts), "utf-8")


def run(folder, profiles):
    here = Path(__file__).parent
    inputs = [f"--bert-tokenizer={folder}/bert", f"--gpt2={folder}/gpt2", f"--texts={folder}/texts.txt"]
    command = [sys.executable, str(here / "run.py"), *ROWS, *inputs, "--repeats=1", f"--profiles={profiles}"]
    os.execve(sys.executable, command, os.environ | {"HF_HUB_OFFLINE": "1", "PYTHONPATH": str(here.parent / "lib")})


if __name__ == "__main__":
    {"pack": pack, "run": run}[sys.argv[1]](*map(Path, sys.argv[2:]))
