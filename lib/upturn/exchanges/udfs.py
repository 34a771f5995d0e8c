"""The thin UDFs that join the judge to Spark. Features travel between them as 16-bit floats."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from upturn.config import Transitions
from upturn.exchanges.features import WIDTH, Floats, features
from upturn.exchanges.finding import IS_HELPED
from upturn.exchanges.judge import FALL, RISE, Judge
from upturn.exchanges.kinds import nearest
from upturn.spark.rows import struct_udf

SCORES = ["p_rise", "p_fall", "p_rise_unadapted", "expected_rise", "usual_rise", "start_valence"]
_MIN_P_FALL = 0.5


def unpack(packed: Iterable[bytes]) -> Floats:
    return np.frombuffer(b"".join(packed), np.float16).reshape(-1, WIDTH).astype(np.float32)


def features_of(texts: Column, vectors: Column) -> Column:
    """From the arrays of a run's texts and vectors."""

    def pack(texts: pd.Series, vectors: pd.Series) -> pd.Series:
        return pd.Series([row.astype(np.float16).tobytes() for row in map(features, texts, vectors)], dtype=object)

    return struct_udf(pack, "binary")(texts, vectors)


def kind_of(features: Column, centres: Mapping[int, Sequence[float]]) -> Column:
    numbers, points = np.array(list(centres), np.int32), np.array(list(centres.values()), np.float32)

    def place(replies: pd.Series) -> pd.Series:
        return pd.Series(numbers[nearest(unpack(replies), points)])

    return struct_udf(place, "int")(features)


def expected_rise(before: Column, reply: Column, judge: Judge) -> Column:
    def score(before: pd.Series, reply: pd.Series) -> pd.Series:
        return pd.Series(judge.expected_rise(unpack(before), unpack(reply)))

    return struct_udf(score, "float")(before, reply)


def judged(found: DataFrame, judge: Judge, settings: Transitions) -> DataFrame:
    """Add `SCORES` and `judged_outcome` to exchanges whose runs have `features`."""

    def score(*runs: pd.Series) -> pd.DataFrame:
        before, reply, after = map(unpack, runs)
        p, unadapted = judge.p_outcomes(before, after), judge.change(before, after).probabilities()
        columns = (
            p[:, RISE],
            p[:, FALL],
            unadapted[:, RISE],
            judge.expected_rise(before, reply),
            judge.usual_rise(before),
            before[:, 2] - before[:, 0],
        )
        return pd.DataFrame(dict(zip(SCORES, columns, strict=True)))

    udf = struct_udf(score, ", ".join(f"{name} float" for name in SCORES))
    scored = found.withColumn("scores", udf("before.features", "reply.features", "after.features"))
    scored = scored.withColumns({name: F.when(F.expr(IS_HELPED), F.col("scores")[name]) for name in SCORES})
    outcome = F.when(F.col("p_rise") >= settings.min_p_rise, "rise").when(F.col("p_fall") >= _MIN_P_FALL, "fall")
    return scored.withColumn("judged_outcome", outcome.otherwise("flat")).drop("scores")
