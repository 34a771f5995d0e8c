"""An export's files: JSON lines, Parquet, and a dataset card."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import yaml

from upturn.config import Export

SPLITS = ("train", "validation", "test")
CARD_MARK = "Made by upturn"
_ROW_GROUP = 20_000
_SCHEMA = pa.schema(
    {
        "messages": pa.list_(pa.struct({"role": pa.string(), "content": pa.string()})),
        "brought_rise": pa.list_(pa.bool_()),
        "origin": pa.string(),
        "source": pa.string(),
        "dialogue_id": pa.string(),
    }
)


def write_split(folder: Path, split: str, lines: Iterable[str]) -> None:
    with ExitStack() as files:
        jsonl = files.enter_context((folder / f"{split}.jsonl").open("w", encoding="utf-8", newline="\n"))
        parquet = files.enter_context(pq.ParquetWriter(folder / f"{split}.parquet", _SCHEMA))
        remaining = iter(lines)
        while chunk := list(islice(remaining, _ROW_GROUP)):
            jsonl.writelines(f"{line}\n" for line in chunk)
            parquet.write_table(pa.Table.from_pylist(list(map(json.loads, chunk)), _SCHEMA))


def dataset_card(
    counts: Sequence[Mapping[str, Any]], settings: Export, versions: Mapping[str, int], stages: Mapping[str, Any]
) -> str:
    splits = [split for split in SPLITS if any(row["split"] == split for row in counts)]
    files = [{"split": split, "path": f"{split}.parquet"} for split in splits]
    header = {"task_categories": ["text-generation"], "configs": [{"config_name": "default", "data_files": files}]}
    rows = sorted(counts, key=lambda row: (SPLITS.index(row["split"]), row["origin"], row["source"]))
    table = "".join(
        f"| {row['split']} | {row['origin']} | `{_cell(row['source'])}` "
        f"| {row['conversations']:,} | {row['turns']:,} |\n"
        for row in rows
    )
    again = {"export": settings.model_dump(mode="json") | {"versions": dict(versions)}}
    return f"""---
{yaml.safe_dump(header, sort_keys=False)}---

# Conversations in which a mood rises

{CARD_MARK} {version("upturn")}. Each source keeps its own terms of use.

| split | origin | source | conversations | messages |
|---|---|---|---|---|
{table}
`origin` is `pt` for a dialogue in which someone's mood rises, `source` for another dialogue of a source that was mixed
in, and `expansion` for a context with a model-written last reply. `brought_rise` marks, for each message, whether the
other speaker's mood rose right after it. Unless the vote below is `given`, moods are model-labelled.
Handles, links, e-mail addresses and phone numbers are {"masked" if settings.mask else "NOT masked"}.

A thread's branches, duplicates and a dialogue's expansions are in one split.

## Settings and table versions

Given to `--conf`, these export the same files again, for as long as the warehouse keeps those versions.

```yaml
{yaml.safe_dump(again, sort_keys=False)}```

The latest runs of the stages had these settings:

```yaml
{yaml.safe_dump(dict(stages), sort_keys=False)}```
"""


def _cell(text: str) -> str:
    return " ".join(text.replace("|", " ").replace("`", " ").split())
