"""Embeds this project's manual with MiniLM on ONNX Runtime, in small batches."""

from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

MODEL = "Xenova/all-MiniLM-L6-v2"
BATCH = 4

tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
tokenizer.enable_padding()
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1  # A pool spins between calls, which makes CPU time erratic.
session = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"), options)

pages = sorted((Path(__file__).parents[2] / "docs").glob("*.md"))
lines = [line for page in pages for line in page.read_text().splitlines() if line][:600]
vectors = []
for start in range(0, len(lines), BATCH):
    texts = tokenizer.encode_batch(lines[start : start + BATCH])
    inputs = {
        "input_ids": np.array([text.ids for text in texts]),
        "attention_mask": np.array([text.attention_mask for text in texts]),
        "token_type_ids": np.array([text.type_ids for text in texts]),
    }
    vectors.append(session.run(None, inputs)[0].mean(axis=1))
print(np.concatenate(vectors).shape)
