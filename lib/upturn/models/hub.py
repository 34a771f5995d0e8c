"""Models by Hugging Face id or by folder, fetched once and loaded quietly."""

import hashlib
import json
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import NamedTuple

from upturn.errors import UpturnError, first_line

_MODEL_FILES = {".json", ".safetensors", ".bin", ".txt", ".model"}
_SMALL_FILES = ["*.json", "*.txt", "*.model", "*.jinja"]
_DECIDES = re.compile(
    r".*\.(safetensors|bin|model)|(adapter_|generation_|tokenizer_)?config\.json"
    r"|(tokenizer|vocab|merges|added_tokens|special_tokens_map|labels)\.(json|txt)"
)
_WEIGHT_FORMATS = (
    ["model*.safetensors", "adapter_model.safetensors"],
    ["pytorch_model*.bin", "adapter_model.bin"],
)


def model_folder(name: str, revision: str | None = None) -> Path:
    """The folder that holds a model, downloaded if need be. A hub folder is named after its commit."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        return folder.resolve()
    if name.startswith((".", "~")) or not re.fullmatch(r"[\w.-]+(/[\w.-]+)?", name):
        raise UpturnError(f"Cannot load the model {name}: there is no such folder.")

    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import logging
    from huggingface_hub.utils.tqdm import disable_progress_bars

    logging.set_verbosity_error()
    disable_progress_bars()
    # A pinned commit cannot change, so the cache answers for it with no network.
    for cached_only in (True, False) if revision else (False,):
        for weights in _WEIGHT_FORMATS:
            try:
                path = snapshot_download(
                    name,
                    revision=revision,
                    allow_patterns=_SMALL_FILES + weights,
                    ignore_patterns=["*/*"],
                    local_files_only=cached_only,
                )
            except Exception as error:
                if cached_only:
                    break
                raise UpturnError(
                    f"Cannot load the model {name}: it is not a folder, and the Hugging Face hub did not "
                    f"supply it ({first_line(error)})"
                ) from None
            folder = Path(str(path))
            if any(any(folder.glob(pattern)) for pattern in weights):
                return folder
    raise UpturnError(f"Cannot load the model {name}: it has no PyTorch weights.")


def commit_of(folder: Path) -> str | None:
    """The hub commit that a folder from `model_folder` holds, or None for a folder of the user's."""
    is_snapshot = folder.parent.name == "snapshots" and re.fullmatch("[0-9a-f]{40}", folder.name)
    return folder.name if is_snapshot else None


def model_files(folder: Path) -> list[Path]:
    """The files that decide what a model computes. A trainer's optimiser state and logs are not among them."""
    return sorted(path for path in folder.iterdir() if path.suffix in _MODEL_FILES and path.is_file())


def fingerprint(folder: Path) -> str:
    """Changes whenever the model does, also under the same path. A hub commit that only edits notes is no change."""
    digest = hashlib.sha256()
    for path in _deciding_files(folder):
        with path.open("rb") as file:
            digest.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


class ModelKey(NamedTuple):
    """The key under which the results of some models, run with some settings, are stored."""

    current: str
    # Format 1 named a hub model by its commit.
    former: tuple[str, ...]

    @classmethod
    def of(cls, folders: Sequence[Path], *settings: object, pinned: Collection[Path] = ()) -> "ModelKey":
        """A `pinned` commit cannot change, and so needs no reading."""

        def key(names: Sequence[str]) -> str:
            return hashlib.sha256(json.dumps([list(names), *settings], sort_keys=True).encode()).hexdigest()[:16]

        names = [(folder in pinned and commit_of(folder)) or fingerprint(folder) for folder in folders]
        earlier = [_commits_like(folder) or [name] for folder, name in zip(folders, names, strict=True)]
        return cls(key(names), tuple(sorted({key(each) for each in product(*earlier)} - {key(names)})))


def _deciding_files(folder: Path) -> list[Path]:
    return [path for path in model_files(folder) if not commit_of(folder) or _DECIDES.fullmatch(path.name)]


def _commits_like(folder: Path) -> list[str]:
    """The cached commits that hold the same model. The cache links equal files to one blob."""

    def blobs(snapshot: Path) -> list[Path]:
        return [path.resolve() for path in _deciding_files(snapshot)]

    snapshots = filter(commit_of, folder.parent.iterdir()) if commit_of(folder) else ()
    return [snapshot.name for snapshot in snapshots if blobs(snapshot) == blobs(folder)]


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Silence transformers, and turn whatever it raises about a model's files into one line."""
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except UpturnError:
        raise
    except Exception as error:
        raise UpturnError(f"Cannot load the model {name}: {first_line(error)}") from error
