"""The options that commands share, and the settings that they add up to."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

if TYPE_CHECKING:
    from upturn.api import Corpus
    from upturn.config import Settings

Conf = Annotated[list[Path] | None, Option("--conf", metavar="FILE", help="A YAML file of settings. Repeatable.")]
Set = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="One setting. Repeatable.")]
WarehouseAt = Annotated[
    str | None, Option("--warehouse", metavar="DIR_OR_URI", help="Where the tables are. Default: ./warehouse")
]
DryRun = Annotated[bool, Option("--dry-run", help="Call no LLM. Print the requests, tokens, cost and time.")]
Schema = Annotated[str | None, Option("--schema", metavar="CATALOG.SCHEMA", help="Keep the tables in a catalog.")]


def settings_from(
    conf: list[Path] | None,
    pairs: list[str] | None,
    warehouse: str | None = None,
    schema: str | None = None,
    shorthands: dict[str, str | None] | None = None,
) -> "Settings":
    """Options win over `--set`, which wins over `--conf`."""
    from upturn.config import load_settings

    given = {"warehouse": warehouse, "schema": schema, **(shorthands or {})}
    cleared = ["warehouse=null", "schema=null"] if warehouse or schema else []
    options = [f"{key}={value}" for key, value in given.items() if value is not None]
    return load_settings(conf or [], [*(pairs or []), *cleared, *options])


def corpus_with(settings: "Settings") -> "Corpus":
    """Spark is imported only now that the settings have passed."""
    from upturn.api import Corpus

    return Corpus(settings=settings)
