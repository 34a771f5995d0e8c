"""BERT and its kin on a CPU: ONNX Runtime, in 8-bit integers, with close calls scored again in full precision."""
