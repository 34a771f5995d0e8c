"""The options that commands share, and the settings that they add up to."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from upturn.errors import UpturnError

if TYPE_CHECKING:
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

    if warehouse and schema:
        raise UpturnError("Give --warehouse or --schema, not both.")
    given = {"warehouse": warehouse, "schema": schema, **(shorthands or {})}
    extra = [f"{key}={value}" for key, value in given.items() if value is not None]
    if warehouse or schema:
        extra.append("schema=null" if warehouse else "warehouse=null")
    settings = load_settings(conf or [], [*(pairs or []), *extra])
    if settings.warehouse and settings.catalog_schema:
        raise UpturnError("Set `warehouse` or `schema`, not both.")
    return settings
