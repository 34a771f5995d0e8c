"""An export's dataset card."""

from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version
from typing import Any

import yaml

from upturn.config import Export
from upturn.export.layouts import file_name
from upturn.export.splits import SPLITS

CARD, CARD_MARK = "README.md", "Made by upturn"
_ABOUT = {
    "conversations": """# Conversations in which a mood rises

`origin` is `pt` for a conversation in which the user's mood rises, `source` for another dialogue of a source that was
mixed in, and `expansion` for a context with a model-written last reply. `brought_rise` marks each message that the
other speaker felt better after, and `p_rise` is the judge's probability for the surest of those.""",
    "preferences": """# Replies after which a mood rose or fell

`label` is true where the user felt better after the `completion`, and false where they felt worse. Where one prompt got
both, `pairs` has the two replies as `chosen` and `rejected`. `p_rise` is the judge's probability of a rise.""",
}


def dataset_card(
    counts: Sequence[Mapping[str, Any]],
    files: Iterable[tuple[str, str]],
    settings: Export,
    versions: Mapping[str, int],
    stages: Mapping[str, Any],
) -> str:
    """`counts` are by split, origin, source and reason for dropping. `files` are datasets and their splits."""
    configs: dict[str, list[dict[str, str]]] = {}
    for name, split in files:
        configs.setdefault(name, []).append({"split": split, "path": file_name(name, split, "parquet")})
    header = {
        "task_categories": ["text-generation"],
        "configs": [{"config_name": name, "data_files": paths} for name, paths in configs.items()],
    }
    kept = sorted(
        (row for row in counts if not row["dropped"]),
        key=lambda row: (SPLITS.index(row["split"]), row["origin"], row["source"]),
    )
    table = "".join(
        f"| {row['split']} | {row['origin']} | `{_cell(row['source'])}` | {row['rows']:,} | {row['messages']:,} |\n"
        for row in kept
    )
    dropped = "".join(f"| {reason} | {count:,} |\n" for reason, count in dropped_by_reason(counts).items())
    again = {"export": settings.model_dump(mode="json") | {"versions": dict(versions)}}
    return f"""---
{yaml.safe_dump(header, sort_keys=False)}---

{_ABOUT[settings.kind]}

{CARD_MARK} {version("upturn")}. Each source keeps its own terms of use. Moods are model-labelled, unless the vote below
is `given` or a review says otherwise. Names, handles, links, e-mail addresses and phone numbers are
{"masked, as far as rules find them" if settings.mask else "NOT masked"}.
A thread's branches, and all the examples of one dialogue, are in one split.

| split | origin | source | rows | messages |
|---|---|---|---|---|
{table}
## Left out

The warehouse's `export_dropped` table lists each of these.

| reason | rows |
|---|---|
{dropped or "| none | 0 |"}
## Settings and table versions

Given to `--conf`, these export the same files again, for as long as the warehouse keeps those versions.

```yaml
{yaml.safe_dump(again, sort_keys=False)}```

The latest runs of the stages had these settings:

```yaml
{yaml.safe_dump(dict(stages), sort_keys=False)}```
"""


def dropped_by_reason(counts: Sequence[Mapping[str, Any]]) -> dict[str, int]:
    reasons = sorted({row["dropped"] for row in counts if row["dropped"]})
    return {reason: sum(row["rows"] for row in counts if row["dropped"] == reason) for reason in reasons}


def _cell(text: str) -> str:
    return " ".join(text.replace("|", " ").replace("`", " ").split())
