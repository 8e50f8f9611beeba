#!/usr/bin/env python
"""Draw how mixing moves the decision boundary on two moons and circles, after Fig. 3 of the MRA paper.

The paper gives the imbalance of 5 and one hidden layer. The sizes, the noise and the optimiser are our choice.
"""

import argparse
from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.datasets import make_circles, make_moons
from torch import Tensor, nn

from mra_mm.functional import rectify_lambda
from mra_mm.functional.softmax_losses import remix_lambda

LabelShare = Callable[[Tensor, Tensor, Tensor], Tensor]

COUNTS = (100, 20)
DATA = {"two moons": partial(make_moons, noise=0.2), "circles": partial(make_circles, noise=0.15, factor=0.5)}
# The first sample's share of the label, from its share of the input and the sizes of both classes.
METHODS: dict[str, LabelShare | None] = {
    "no mixing": None,
    "mixup": lambda lam, count_a, count_b: lam,
    "Remix": partial(remix_lambda, kappa=3.0, tau=0.5),
    "MR-mixup": rectify_lambda,
}


def sample(name: str, counts: tuple[int, int], seed: int) -> tuple[Tensor, Tensor]:
    points, labels = DATA[name](counts, random_state=seed)
    return torch.tensor(points).float(), torch.tensor(labels)


def fit(points: Tensor, labels: Tensor, label_share: LabelShare | None, steps: int) -> nn.Module:
    model = nn.Sequential(nn.Linear(2, 64), nn.ReLU(), nn.Linear(64, 2))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    targets, sizes = F.one_hot(labels).float(), labels.bincount()[labels]
    for _ in range(steps):
        loss = F.cross_entropy(model(points), labels)
        if label_share is not None:
            partner, lam = torch.randperm(len(points)), torch.rand(len(points))
            share = label_share(lam, sizes, sizes[partner])[:, None]
            mixed = points[partner].lerp(points, lam[:, None])
            loss = loss + F.cross_entropy(model(mixed), targets[partner].lerp(targets, share))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    return model.requires_grad_(False)


def draw(axes: Axes, model: nn.Module, points: Tensor, labels: Tensor) -> None:
    """Shade the minority's probability, and scatter test points on it."""
    x, y = torch.meshgrid(*(torch.linspace(own.min() - 0.2, own.max() + 0.2, 120) for own in points.T), indexing="xy")
    minority = model(torch.stack([x, y], -1)).softmax(-1)[..., 1]
    axes.contourf(x, y, minority, torch.linspace(0, 1, 11), cmap="RdBu", alpha=0.6)
    axes.contour(x, y, minority, [0.5], colors="black", linewidths=1)
    axes.scatter(*points[:200].T, c=labels[:200], cmap="RdBu", s=12, edgecolors="white", linewidths=0.4)
    axes.set(xticks=[], yticks=[])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", default="toy_boundaries.png")
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    figure = Figure((12, 5.6), layout="constrained")
    for name, row in zip(DATA, figure.subplots(len(DATA), len(METHODS)), strict=True):
        points, labels = sample(name, (1000, 1000), args.seed + 1)
        row[0].set_ylabel(name)
        for (method, label_share), axes in zip(METHODS.items(), row, strict=True):
            torch.manual_seed(args.seed)
            model = fit(*sample(name, COUNTS, args.seed), label_share, args.steps)
            right = model(points).argmax(1) == labels
            majority, minority = (100 * right[labels == label].float().mean() for label in (0, 1))
            draw(axes, model, points, labels)
            axes.set_title(f"{method}: red {majority:.0f}%, blue {minority:.0f}%", fontsize=11)
            print(f"{name}, {method}: majority {majority:.1f}%, minority {minority:.1f}%")
    figure.savefig(args.out, dpi=100)


if __name__ == "__main__":
    main()
