"""`python -m support.strict_connect COMMANDS_AS_JSON`: upturn through a Connect session that refuses what Databricks'
serverless compute does. It is a process of its own, since PySpark cannot have both kinds of session in one."""

import json
import sys

from pyspark.errors import AnalysisException
from pyspark.sql.connect.conf import RuntimeConf
from pyspark.sql.connect.dataframe import DataFrame
from pyspark.sql.connect.session import SparkSession

from upturn.cli import main

ALLOWED = {"spark.sql.session.timeZone", "spark.sql.shuffle.partitions", "spark.sql.ansi.enabled"}


def refuse(*arguments, **options):
    raise AnalysisException("[NOT_SUPPORTED_WITH_SERVERLESS] This is not supported on serverless compute.")


def only_allowed(method):
    """PySpark's client reads settings of its own, such as the time zone."""

    def guarded(conf, key, *rest):
        is_ours = sys._getframe(1).f_globals["__name__"].startswith("upturn")
        return refuse() if is_ours and key not in ALLOWED else method(conf, key, *rest)

    return guarded


if __name__ == "__main__":
    for name in ("cache", "persist", "checkpoint", "localCheckpoint", "createGlobalTempView"):
        setattr(DataFrame, name, refuse)
    SparkSession.addArtifact = SparkSession.addArtifacts = refuse
    RuntimeConf.set, RuntimeConf.get = only_allowed(RuntimeConf.set), only_allowed(RuntimeConf.get)
    for command in json.loads(sys.argv[1]):
        main(command)
