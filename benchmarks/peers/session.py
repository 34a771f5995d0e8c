"""Plain Spark with Delta, at its quickest on one machine. As a script, it writes one table to FOLDER."""

import os
import sys

from pyspark.sql import SparkSession


def start():
    """The jars are on the class path already, since resolving them with --packages would add seconds."""
    conf = {
        "spark.driver.extraClassPath": os.environ["DELTA_JARS"],
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.shuffle.partitions": os.cpu_count(),
        "spark.databricks.delta.snapshotPartitions": 1,
        "spark.ui.enabled": "false",
    }
    os.environ["PYSPARK_PYTHON"] = sys.executable
    return SparkSession.builder.master("local[*]").config(map=conf).getOrCreate()


if __name__ == "__main__":
    start().range(100).write.format("delta").save(sys.argv[1])
