"""Generates text with distilgpt2, a token at a time: greedily, and then with beams."""

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "distilbert/distilgpt2"

torch.set_num_threads(1)
tokenizer = AutoTokenizer.from_pretrained(MODEL)
model = AutoModelForCausalLM.from_pretrained(MODEL)
prompt = tokenizer("The job ran out of memory because", return_tensors="pt")
for beams, tokens in (1, 96), (3, 24):
    output = model.generate(**prompt, num_beams=beams, min_new_tokens=tokens, max_new_tokens=tokens)
    print(tokenizer.decode(output[0]))
