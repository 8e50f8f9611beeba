"""Adaptive hierarchical representation learning (Li, CVPR 2022), reconstructed from its abstract and supplement."""

from typing import Any

import torch
import torch.nn.functional as F
from mmdet.models.layers import NormedLinear
from mmdet.models.roi_heads import Shared2FCBBoxHead
from mmdet.registry import MODELS
from mmengine.dist import broadcast, is_main_process
from mmengine.logging import print_log
from torch import Tensor, nn

from mra_mm.errors import UserError
from mra_mm.functional.hierarchy import cluster_centres, coarse_loss, fine_loss, pair_margins
from mra_mm.longtail.counts import NeedsCounts

CLASSES_PER_CLUSTER = 6
UNCLUSTERED = -1


@MODELS.register_module()
class AHRL(NeedsCounts, nn.Module):
    """A second stage's losses on foreground RoIs: pick the cluster of look-alike classes, then the class within it.

    The first training step clusters the loaded classifier's weights. Inference never runs this module.

    Args:
        head: The box head, which passes itself.
        num_clusters: By default one for every six classes.
        margin: The cosine margin between two classes of a cluster whose weights point the same way.
        coarse_scale, fine_scale: The paper's λ_p and λ_c.
        coarse_weight, fine_weight: Factors on the two losses. The second is the paper's λ.

    Attributes:
        clusters: (C,) each class's cluster, kept in checkpoints.
    """

    cluster_by_class = "clusters"
    clusters: Tensor

    def __init__(
        self,
        head: Shared2FCBBoxHead,
        num_clusters: int | None = None,
        margin: float = 0.2,
        coarse_scale: float = 20.0,
        fine_scale: float = 20.0,
        coarse_weight: float = 1.0,
        fine_weight: float = 1.0,
    ) -> None:
        super().__init__()
        if not isinstance(head.fc_cls, NormedLinear):
            raise UserError(
                'AHRL needs a cosine classifier in both stages: cls_predictor_cfg=dict(type="NormedLinear").'
            )
        classes = head.num_classes
        self.num_clusters = max(1, round(classes / CLASSES_PER_CLUSTER)) if num_clusters is None else num_clusters
        if not 1 <= self.num_clusters <= classes or margin < 0:
            raise UserError(f"AHRL needs 1 to {classes} clusters and margin >= 0, not {num_clusters} and {margin}.")
        self.margin, self.coarse_scale, self.fine_scale = margin, coarse_scale, fine_scale
        self.coarse_weight, self.fine_weight = coarse_weight, fine_weight
        self.register_buffer("clusters", torch.full((classes,), UNCLUSTERED))
        self._loaded = self._ready = False

    def forget_statistics(self) -> None:
        self.clusters.fill_(UNCLUSTERED)

    def forward(self, classifier: Tensor, hidden: Tensor, labels: Tensor, total: int) -> dict[str, Tensor]:
        """Return both losses of (P, D) foreground features, divided by the number of all sampled RoIs."""
        # At a scale of 20, half precision would round a cosine by more than most margins.
        with torch.autocast(hidden.device.type, enabled=False):
            weights, features = F.normalize(classifier[: len(self.clusters)].float()), F.normalize(hidden.float())
            if not self._ready:
                self._find_clusters(weights.detach())
            centres = cluster_centres(weights, self.clusters, self.num_clusters)
            coarse = coarse_loss(features, centres, self.clusters[labels], self.coarse_scale)
            cosines = features @ weights.T + pair_margins(weights, labels, self.margin)
            fine = fine_loss(self.fine_scale * cosines, labels, self.clusters)
        return {
            "loss_coarse": coarse.sum() * (self.coarse_weight / total),
            "loss_fine": fine.sum() * (self.fine_weight / total),
        }

    def _find_clusters(self, weights: Tensor) -> None:
        """A resumed run keeps the clusters of its checkpoint."""
        if not self._loaded:
            raise UserError("AHRL clusters a trained classifier. Put it in the config's stage2, or set load_from.")
        if (self.clusters == UNCLUSTERED).any():
            if is_main_process():
                from sklearn.cluster import KMeans  # takes a second to import

                found = KMeans(self.num_clusters, n_init=3, random_state=0).fit_predict(weights.cpu().numpy())
                self.clusters.copy_(torch.from_numpy(found))
            broadcast(self.clusters)
        sizes = self.clusters.bincount()
        if len(sizes) > self.num_clusters:
            raise UserError(f"The checkpoint has {len(sizes)} clusters. Set AHRL's num_clusters={len(sizes)}.")
        print_log(f"AHRL: {len(sizes)} clusters of {int(sizes.min())} to {int(sizes.max())} classes.", "current")
        self._ready = True

    def _load_from_state_dict(self, state_dict: dict[str, Tensor], prefix: str, *args: Any, **kwargs: Any) -> None:
        state_dict.setdefault(f"{prefix}clusters", torch.full_like(self.clusters, UNCLUSTERED))  # the first stage's
        self._loaded, self._ready = True, False
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)
