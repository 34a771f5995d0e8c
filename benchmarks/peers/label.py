"""What people run in place of `upturn label`: MODEL TURNS_TABLE OUTPUT_TABLE BATCH_SIZE."""

import re
import sys
from collections import Counter

import emoji
import numpy as np
from pyspark.ml.functions import predict_batch_udf
from pyspark.sql import functions as F
from pyspark.sql.types import FloatType, StringType, StructType
from session import start

model, turns, output, batch_size = sys.argv[1:]
spark = start()


def make_predictor():
    import torch
    from transformers import pipeline

    torch.set_num_threads(1)
    classify = pipeline("text-classification", model, device="cpu")

    def predict(texts):
        results = classify(texts.tolist(), batch_size=int(batch_size), truncation=True, max_length=256)
        return {name: np.array([result[name] for result in results]) for name in ("label", "score")}

    return predict


@F.udf("words string, emoji string")
def read(text):
    """The model gets the same words as upturn's does."""
    found = Counter(match["emoji"] for match in emoji.emoji_list(text))
    words = re.sub(r"(?<!\w)@\w+", "@user", re.sub(r"https?://\S+", " ", emoji.replace_emoji(text, " ")))
    return words, max(found, key=found.get, default=None)


schema = StructType().add("label", StringType()).add("score", FloatType())
predict = predict_batch_udf(make_predictor, return_type=schema, batch_size=1024)
rows = spark.read.format("delta").load(turns).repartition(spark.sparkContext.defaultParallelism)
rows = rows.withColumn("read", read("text")).withColumn("model", predict("read.words"))
rows.select("dialogue_id", "turn_index", "read.emoji", "model.*").write.format("delta").save(output)
