"""What people run in place of `upturn classify`: MODEL FILE BATCH_SIZE [sorted]."""

import json
import sys
from pathlib import Path

from transformers import pipeline

model, file, batch_size, *sort = sys.argv[1:]
texts = Path(file).read_text("utf-8").rstrip("\n").split("\n")
order = sorted(range(len(texts)), key=lambda row: len(texts[row]) if sort else 0)
classify = pipeline("text-classification", model, device="cpu")
results = classify([texts[row] for row in order], batch_size=int(batch_size), truncation=True, max_length=256)
for _, result in sorted(zip(order, results, strict=True)):
    print(json.dumps(result))
