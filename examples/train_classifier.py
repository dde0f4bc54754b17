"""Trains a small classifier, with one leak and one spike that docs/tutorial.md finds and fixes."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, TensorDataset


def make_images(count: int) -> TensorDataset:
    """Noise in which one row is brighter. The label says which."""
    labels = torch.randint(16, (count,))
    images = torch.randn(count, 1, 16, 16)
    images[torch.arange(count), 0, labels] += 1
    return TensorDataset(images, labels)


def count_correct(model: nn.Module, batches: DataLoader[tuple[Tensor, ...]]) -> int:
    correct = 0
    with torch.no_grad():
        for images, labels in batches:
            guesses = model(images).argmax(dim=1)
            correct += int((guesses == labels).sum())
    return correct


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    train_batches = DataLoader(make_images(12_000), batch_size=64, shuffle=True)
    test_batches = DataLoader(make_images(6_000), batch_size=6_000)
    probe_images, probe_labels = make_images(12).tensors
    model = nn.Sequential(
        nn.Conv2d(1, 32, 3, padding=1), nn.ReLU(), nn.Flatten(), nn.Linear(32 * 16 * 16, 16)
    )
    optimizer = torch.optim.AdamW(model.parameters())
    curve = []
    for epoch in range(4):
        for images, labels in train_batches:
            optimizer.zero_grad()
            cross_entropy(model(images), labels).backward()
            optimizer.step()
            curve.append(cross_entropy(model(probe_images), probe_labels))
        print(f"epoch {epoch}: {count_correct(model, test_batches)} of 6000 correct")
        torch.save(model.state_dict(), "classifier.pt")
    print(f"loss on the probe: {curve[0]:.2f} at first, {curve[-1]:.2f} at last")


if __name__ == "__main__":
    main()
