"""SQL over the warehouse, with each table and view under its bare name."""

import re

from pyspark.sql import DataFrame

from upturn.warehouse.store import Warehouse, text_literal
from upturn.warehouse.tables import TABLES
from upturn.warehouse.views import VIEWS


def query(warehouse: Warehouse, statement: str) -> DataFrame:
    # Opening a table takes a moment, so only those that the statement could mean are opened.
    words = set(re.findall(r"\w+", statement.lower()))
    if re.match(r"\s*show\s+(tables|views)", statement, re.IGNORECASE):
        words |= {*TABLES, *VIEWS}
    views = [view for name, view in VIEWS.items() if name in words]
    for table in {TABLES[name] for name in words & TABLES.keys()}.union(*(view.tables for view in views)):
        warehouse.read(table).createOrReplaceTempView(table.name)
    for view in views:
        warehouse.spark.sql(view.sql(lambda table: table.name)).createOrReplaceTempView(view.name)
    return warehouse.spark.sql(statement)


def publish_views(warehouse: Warehouse) -> None:
    """In a catalog, the views are stored beside the tables, for any SQL client."""
    for view in VIEWS.values() if warehouse.schema else ():
        if all(map(warehouse.exists, view.tables)):
            name, comment = warehouse.in_schema(view.name), text_literal(view.comment)
            warehouse.spark.sql(f"CREATE OR REPLACE VIEW {name} COMMENT {comment} AS {view.sql(warehouse.identifier)}")
