"""Trains a small transformer: many short-lived tensors under deep native stacks."""

import torch
from torch import nn

VOCABULARY, WIDTH = 2000, 128

torch.manual_seed(0)
torch.set_num_threads(1)  # Idle OpenMP threads spin, which would hide a profiler's CPU time.
layers = [nn.TransformerEncoderLayer(WIDTH, 4, 4 * WIDTH, batch_first=True) for _ in range(2)]
model = nn.Sequential(nn.Embedding(VOCABULARY, WIDTH), *layers, nn.Linear(WIDTH, VOCABULARY))
optimizer = torch.optim.AdamW(model.parameters())

for _ in range(20):
    tokens = torch.randint(VOCABULARY, (8, 64))
    loss = nn.functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten())
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
