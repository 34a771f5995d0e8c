"""From the `sentiment.model` setting to a model's files, its classes, and the key of its scores."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from upturn.config import Sentiment
from upturn.errors import UpturnError, first_line
from upturn.labels import Label, label_from_name, label_from_stars
from upturn.models.hub import ModelKey, model_folder

DEFAULT_MODEL = Path(__file__).with_name("default_model")
READOUT_FILE = "readout.safetensors"


@dataclass(frozen=True)
class ModelSpec:
    name: str
    # The base model's folder, then the adapter's if there is one.
    folders: tuple[Path, ...]
    classes: tuple[Label, ...]
    # A hash of all that decides a score, so that changed weights never meet old scores.
    key: str
    former_keys: tuple[str, ...] = ()
    # The folder of a readout, whose vector then follows each text's probabilities.
    readout: Path | None = None
    readout_key: str | None = None
    # Of a model with a sigmoid for each class, the one that is used. `classes` then stand for its yes and its no.
    only_class: int | None = None
    # Its files for a CPU, where the driver has converted it for the workers.
    converted: Path | None = None
    # How many of the base model's layers an adapter keeps, if not all.
    layers: int | None = None

    def with_readout(self, folder: Path) -> "ModelSpec":
        return replace(self, readout=folder, readout_key=ModelKey.of([folder], self.key).current)

    def moved(self, move: Callable[[Path], Path]) -> "ModelSpec":
        return replace(self, folders=tuple(map(move, self.folders)), readout=self.readout and move(self.readout))

    @property
    def config(self) -> dict[str, Any]:
        return _read_json(self.folders[0] / "config.json", self.name)


def has_bert_layers(config: Mapping[str, Any]) -> bool:
    plain_attention = config.get("position_embedding_type", "absolute") == "absolute" and not config.get("is_decoder")
    return plain_attention and config.get("model_type") in {"bert", "roberta", "xlm-roberta", "camembert"}


def resolve_model(settings: Sentiment) -> ModelSpec:
    """Fetch and check the model, without the seconds that importing torch takes."""
    name = settings.model
    folder = DEFAULT_MODEL if name == "default" else model_folder(name)
    folders: tuple[Path, ...] = (folder,)
    pinned: tuple[Path, ...] = ()
    if (folder / "adapter_config.json").exists():
        adapter = _read_json(folder / "adapter_config.json", name)
        folders = (model_folder(str(adapter.get("base_model_name_or_path")), adapter.get("revision")), folder)
        pinned = folders[:1] if adapter.get("revision") == folders[0].name else ()
    named = folder / "labels.json"
    config = _read_json(named if named.exists() else folders[0] / "config.json", name)
    classes = _classes(config.get("id2label") or {}, settings)
    identity: list[object] = [classes, settings.max_tokens]
    if settings.precision == "full":
        identity.append(settings.precision)
    keys = ModelKey.of(folders, *identity, pinned=pinned)
    return ModelSpec(name, folders, classes, *keys, layers=config.get("num_hidden_layers") if named.exists() else None)


def _read_json(path: Path, name: str) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise UpturnError(f"Cannot load the model {name}: {path.name}: {first_line(error)}") from None


def _classes(id2label: dict[str, str], settings: Sentiment) -> tuple[Label, ...]:
    given = {name.lower(): label for name, label in settings.labels.items()}
    names = [str(id2label.get(str(index), f"LABEL_{index}")) for index in range(len(id2label) or len(given))]
    found = [
        given.get(name.lower())
        or given.get(str(index))
        or label_from_name(name)
        or (label_from_stars(name) if len(names) == 5 else None)
        for index, name in enumerate(names)
    ]
    classes = tuple(label for label in found if label)
    # A model that cannot say neutral would invent rises, so it runs only if the user maps it.
    if len(classes) == len(names) > 1 and (given or len(set(classes)) == 3):
        return classes
    raise UpturnError(
        f"Cannot tell negative, neutral and positive among the classes of {settings.model} "
        f"({', '.join(names) or 'it names none'}). Map each, as in --set sentiment.labels.0=negative, "
        "or train a predictor with `upturn train-sentiment`."
    )
