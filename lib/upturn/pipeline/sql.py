"""SQL over the warehouse, with each table under its bare name."""

import re

from pyspark.sql import DataFrame

from upturn.warehouse.store import Warehouse
from upturn.warehouse.tables import TABLES


def query(warehouse: Warehouse, statement: str) -> DataFrame:
    # Opening a table takes a moment, so only those that the statement could mean are opened.
    words = set(re.findall(r"\w+", statement.lower()))
    for name, table in TABLES.items():
        if name in words or ("show" in words and warehouse.exists(table)):
            warehouse.read(table).createOrReplaceTempView(name)
    return warehouse.spark.sql(statement)
