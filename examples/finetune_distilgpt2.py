"""Fine-tunes distilgpt2 on Python's own help topics, on the CPU. Needs torch and transformers."""

import argparse
from itertools import islice
from pydoc_data.topics import topics

import torch
from torch.utils.data import DataLoader, TensorDataset
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "distilbert/distilgpt2"
BATCH_SIZE = 4
SEQUENCE_TOKENS = 128


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=10, help="at most one pass over the text")
    steps = parser.parse_args().steps
    torch.manual_seed(0)

    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    tokens = torch.tensor(tokenizer("\n".join(topics.values()), verbose=False)["input_ids"])
    dataset = TensorDataset(tokens.unfold(0, SEQUENCE_TOKENS, SEQUENCE_TOKENS))
    loader = DataLoader(
        dataset, BATCH_SIZE, shuffle=True, num_workers=2, multiprocessing_context="fork"
    )

    model = AutoModelForCausalLM.from_pretrained(MODEL)
    model.train()
    optimizer = torch.optim.AdamW(model.parameters(), lr=5e-5)

    for step, (batch,) in enumerate(islice(loader, steps), start=1):
        loss = model(input_ids=batch, labels=batch).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        print(f"step {step}: loss {loss.item():.3f}", flush=True)


if __name__ == "__main__":
    main()
