"""A two-dimensional map of a classifier's class weights."""

from typing import Any

import numpy as np

from mra_mm.runs.checkpoints import Checkpoint, our_meta

LANDMARKS, NEIGHBOURS = 1250, 3


def weight_map(checkpoint: Checkpoint, classes: int) -> dict[str, list[Any]] | None:
    """Return each class's `x`, `y` and weight `norm`, and AHRL's `cluster` where the model has them."""
    state, ours = checkpoint["state_dict"], our_meta(checkpoint)
    if not ours.get("class_weights") or classes < 3:
        return None
    weights = state[ours["class_weights"]][:classes].flatten(1).float().numpy()  # later rows are the background's
    if len(weights) < classes or not np.isfinite(weights).all() or not np.ptp(weights, axis=0).any():
        return None
    norms = np.linalg.norm(weights, axis=1)
    x, y = embed(weights / np.maximum(norms, 1e-12)[:, None]).astype(float).round(3).T.tolist()
    found = dict(x=x, y=y, norm=norms.astype(float).round(4).tolist())
    clusters = state.get(ours.get("clusters"))
    return found | (dict(cluster=clusters.tolist()) if clusters is not None and clusters.min() >= 0 else {})


def embed(directions: np.ndarray) -> np.ndarray:
    """Return t-SNE's (C, 2) places for unit rows (C, D).

    It would take a minute on 8,000 classes. So it places a sample, and the others go between their nearest neighbours.
    """
    from sklearn.manifold import TSNE

    chosen = np.sort(np.random.default_rng(0).permutation(len(directions))[:LANDMARKS])
    size = len(chosen)
    # scikit-learn's own rate is at least 50, which throws points out of a small map.
    tsne = TSNE(perplexity=min(30, max(1, size / 12)), early_exaggeration=4, learning_rate=size / 16, random_state=0)
    landmarks = tsne.fit_transform(directions[chosen])
    places = np.empty((len(directions), 2))
    for start in range(0, len(directions), 4096):
        similarity = directions[start : start + 4096] @ directions[chosen].T
        nearest = np.argpartition(-similarity, NEIGHBOURS - 1, axis=1)[:, :NEIGHBOURS]
        pull = np.exp(20 * np.take_along_axis(similarity, nearest, 1))[..., None]
        places[start : start + 4096] = (pull * landmarks[nearest]).sum(1) / pull.sum(1)
    places[chosen] = landmarks
    return places
