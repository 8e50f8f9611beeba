"""The divergences of mutual learning: KL(teacher || own), with no gradient to the teacher (MRA, Eqs. 13 to 16)."""

import torch.nn.functional as F
from torch import Tensor


def _widen(logits: Tensor) -> Tensor:
    """A difference of two log-probabilities needs more digits than half precision has."""
    return logits if logits.element_size() >= 4 else logits.float()


def categorical_kl(logits: Tensor, teacher_logits: Tensor) -> Tensor:
    """Return the (N,) divergences between the softmaxes of two (N, C) tensors."""
    own, teacher = _widen(logits).log_softmax(-1), _widen(teacher_logits.detach()).log_softmax(-1)
    return F.kl_div(own, teacher, reduction="none", log_target=True).sum(-1)


def bernoulli_kl(logits: Tensor, teacher_logits: Tensor) -> Tensor:
    """Return the (N, C) divergences between the sigmoids of two (N, C) tensors."""
    own, teacher = _widen(logits), _widen(teacher_logits.detach())
    return F.softplus(own) - F.softplus(teacher) - teacher.sigmoid() * (own - teacher)
