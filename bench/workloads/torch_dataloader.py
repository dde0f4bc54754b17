"""Feeds batches from forked workers through shared memory, with new workers each epoch."""

import torch
from torch.utils.data import DataLoader, TensorDataset


def augment(samples: list[tuple[torch.Tensor]]) -> torch.Tensor:
    return torch.stack([image.flip(2).float() / 255 for (image,) in samples])


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_num_threads(1)
    images = TensorDataset(torch.randint(256, (2048, 3, 64, 64), dtype=torch.uint8))
    loader = DataLoader(
        images, 32, shuffle=True, num_workers=2, collate_fn=augment, multiprocessing_context="fork"
    )
    print(sum(batch.mean().item() for _ in range(3) for batch in loader))
