"""How often a group's 95% interval covers its true score, and two models of equal skill are called different.

Each class has a skill of its own. An object's difficulty is the same for both models, and their luck is not.
"""

import argparse
from typing import NamedTuple

import numpy as np

from mra_mm.evaluation.class_samples import TEMPERATURES, ClassSamples
from mra_mm.evaluation.intervals import Measure, difference, image_weights, interval
from mra_mm.evaluation.matching import matched, overlaps
from mra_mm.evaluation.precision_curves import Curves
from mra_mm.tables import format_table

SETTINGS = [(3, (1, 5)), (10, (1, 1)), (10, (1, 5)), (40, (1, 5)), (10, (20, 40))]


class Outcome(NamedTuple):
    covered: float
    width: float
    called_different: float


def classifier(labels: np.ndarray, ease: np.ndarray, random: np.random.Generator) -> Measure:
    names, zeros = list(map(str, range(labels.max() + 1))), np.zeros(len(labels))
    guesses = np.where(ease + random.normal(size=len(labels)) > 0, labels, labels + 1)
    sums = np.zeros((len(labels), len(TEMPERATURES)))
    return ClassSamples(names, ["few"] * len(names), labels, guesses, zeros, zeros, sums).measures()["few"]


def detector(labels: np.ndarray, ease: np.ndarray, random: np.random.Generator) -> Measure:
    """Three objects an image. An easier one gets a better box and a higher score, and each image has false boxes."""
    images, classes = [], labels.max() + 1
    for own in np.array_split(np.arange(len(labels)), -(-len(labels) // 3)):
        luck = ease[own] + random.normal(size=len(own))
        boxes = np.array([[100.0 * place, 0, 50, 50] for place in range(len(own) + 4)])
        truth = [
            dict(category_id=label, bbox=box, iscrowd=0, area=2500)
            for label, box in zip(labels[own], boxes.copy(), strict=False)
        ]
        boxes[: len(own), 2] *= 1 / (1 + np.exp(-luck - 1))
        scores = np.append(luck + random.normal(size=len(own)), random.normal(-1, 1, 4))
        order, found = np.argsort(-scores), np.append(labels[own], random.integers(classes, size=4))
        images.append(overlaps(truth, found[order], scores[order], boxes[order], np.zeros(len(order), bool)))
    curves = Curves(*matched(images), classes, 0)
    return Measure(
        np.array([curves(each).mean(0) for each in image_weights(len(images))]), curves.images, curves.samples
    )


def simulate(task: str, classes: int, sizes: tuple[int, int], trials: int, seed: int = 0) -> Outcome:
    """The true score is the mean over all trials: what is expected at these numbers of samples."""
    random, score, pairs = np.random.default_rng(seed), dict(classifier=classifier, detector=detector)[task], []
    skills, counts = random.normal(0.3, 1, classes), random.integers(sizes[0], sizes[1] + 1, classes)
    for _ in range(trials):
        labels = random.permutation(np.repeat(np.arange(classes), counts))
        ease = skills[labels] + random.normal(size=len(labels))
        pairs.append((score(labels, ease, random), score(labels, ease, random)))
    truth = np.mean([each.mean for pair in pairs for each in pair])
    low, high = np.array([interval(each) for pair in pairs for each in pair]).T
    apart = np.array([difference([first], [second])[1] for first, second in pairs])
    return Outcome(np.mean((low <= truth) & (truth <= high)), np.mean(high - low), np.mean(apart.prod(1) > 0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=400)
    args, rows = parser.parse_args(), []
    for task in ("classifier", "detector"):
        for classes, sizes in SETTINGS:
            found = simulate(task, classes, sizes, args.trials, seed=1)
            rows.append([task, classes, "{} to {}".format(*sizes), *(f"{100 * each:.1f}" for each in found)])
    print(format_table(["", "classes", "samples each", "covered, %", "width", "called different, %"], rows))


if __name__ == "__main__":
    main()
