import copy

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from mra_mm.errors import UserError
from tests.classification_cases import small_model

# isort: split
from mmpretrain.structures import DataSample

SIZES = torch.tensor([5000.0, 500.0, 50.0])
LABELS = torch.tensor([0, 0, 0, 1, 2, 0, 1, 2])


def plain(classifier):
    """The classifier's weights as a function of plain layers."""
    backbone, fc = copy.deepcopy(classifier.backbone), copy.deepcopy(classifier.head.fc)
    return (lambda x: fc(backbone(x)[0].mean((2, 3)))), nn.ModuleList([backbone, fc])


def algorithm_1(main, peer, x, y, partner, lam, peer_ce, weighting):
    mixed_targets = torch.zeros(len(x), 3)
    for j, (a, b, share) in enumerate(zip(y, y[partner], lam.tolist(), strict=True)):
        root_a, root_b = SIZES[a] ** 0.25, SIZES[b] ** 0.25
        if share < 0.5:
            on_a = 2 * share * root_b / (root_a + root_b)
        else:
            on_a = 1 - 2 * (1 - share) * root_a / (root_a + root_b)
        mixed_targets[j, a] += on_a
        mixed_targets[j, b] += 1 - on_a
    mixed = lam.view(-1, 1, 1, 1) * x + (1 - lam.view(-1, 1, 1, 1)) * x[partner]
    sigma, p, mixed_sigma = main(x).softmax(1), peer(x).softmax(1), main(mixed).softmax(1)

    def taught(own, other):
        effective = (1 - 0.9999) / (1 - 0.9999 ** SIZES.double())
        weights = dict(
            class_balanced=(effective / effective.mean())[y].float(),
            focal=(1 - own[range(len(y)), y].detach()) ** 2,
            none=1,
        )[weighting]
        return (weights * (other.detach() * (other.detach() / own).log()).sum(1)).mean()

    loss = F.nll_loss(sigma.log(), y) - (mixed_targets * mixed_sigma.log()).sum(1).mean()
    return loss + taught(sigma, p) + taught(p, sigma) + (F.nll_loss(p.log(), y) if peer_ce else 0)


@pytest.mark.parametrize("peer_ce", [True, False])
@pytest.mark.parametrize("weighting", ["class_balanced", "focal", "none"])
def test_a_step_equals_algorithm_1(peer_ce, weighting):
    torch.manual_seed(0)
    model = small_model(
        type="RMLClassifier",
        head=dict(init_cfg=dict(type="Normal", layer="Linear", std=0.3)),
        mix=dict(type="MRMixup"),
        rml=dict(peer_ce=peer_ce, weighting=weighting),
    )
    (main, main_layers), (peer, peer_layers) = plain(model), plain(model.peer)
    x, partner, lam = torch.randn(8, 3, 8, 8), torch.randperm(8), torch.rand(8)
    model.mix.draw = lambda size, device: (partner, lam)

    loss = model.parse_losses(model(x, [DataSample().set_gt_label(label) for label in LABELS], mode="loss"))[0]
    expected = algorithm_1(main, peer, x, LABELS, partner, lam, peer_ce, weighting)
    torch.testing.assert_close(loss, expected)
    gradients = torch.autograd.grad(expected, [*main_layers.parameters(), *peer_layers.parameters()])
    torch.testing.assert_close(torch.autograd.grad(loss, list(model.parameters())), gradients, rtol=1e-3, atol=1e-5)
    torch.testing.assert_close(list(model.backbone.buffers()), list(main_layers.buffers()))


def test_the_peer_starts_elsewhere(tmp_path):
    model = small_model(type="RMLClassifier")
    assert not torch.equal(model.backbone.conv1.weight, model.peer.backbone.conv1.weight)

    torch.save(model.backbone.state_dict(), tmp_path / "backbone.pth")
    backbone = dict(
        type="CifarResNet", depth=8, init_cfg=dict(type="Pretrained", checkpoint=f"{tmp_path}/backbone.pth")
    )
    for head in ({}, dict(init_cfg=dict(type="Constant", layer="Linear", val=0))):
        loaded = small_model(type="RMLClassifier", backbone=backbone, head=head)
        for network in (loaded, loaded.peer):
            assert torch.equal(network.backbone.conv1.weight, model.backbone.conv1.weight)
        assert loaded(torch.randn(8, 3, 8, 8), LABELS, mode="loss")["loss_rml"] > 0


@pytest.mark.parametrize("entries", [dict(type="RMLClassifier"), dict(head=dict(type="RMLHead"))])
def test_inference_is_the_stock_classifiers(entries):
    model, stock = small_model(**entries).eval(), small_model(type="ImageClassifier").eval()
    assert not stock.load_state_dict(model.state_dict(), strict=False).missing_keys
    for name, module in model.named_modules():
        if "peer" in name:
            module.register_forward_pre_hook(lambda *_: pytest.fail("inference ran the peer"))
    x = torch.randn(8, 3, 8, 8)
    expected = torch.stack([sample.pred_score for sample in stock(x, mode="predict")])
    torch.testing.assert_close(torch.stack([sample.pred_score for sample in model(x, mode="predict")]), expected)
    torch.testing.assert_close(torch.stack([row["pred_score"] for row in model(x, LABELS, mode="predict")]), expected)


def test_plain_mixup_replaces_the_clean_batch():
    model = small_model(mix=dict(type="PairMixup"), keep_clean=False)
    assert list(model(torch.randn(8, 3, 8, 8), LABELS, mode="loss")) == ["loss_mix"]
    assert model.backbone.bn1.num_batches_tracked == 1


@pytest.mark.parametrize("entries", [dict(type="RMLClassifier"), dict(head=dict(type="RMLHead"))])
def test_mutual_learning_without_a_clean_batch_is_refused(entries):
    with pytest.raises(UserError, match="keep_clean=True"):
        small_model(mix=dict(type="MRMixup"), keep_clean=False, **entries)


def test_a_stock_batch_augment_reaches_tensor_labels():
    preprocessor = dict(type="BatchPreprocessor", num_classes=3)
    model = small_model(data_preprocessor=preprocessor, train_cfg=dict(augments=dict(type="MRMixup")))
    torch.manual_seed(0)
    target = model.data_preprocessor(dict(inputs=torch.zeros(8, 3, 8, 8), data_samples=LABELS), True)["data_samples"]
    assert target.shape == (8, 3)
    assert target.max(1).values.min() < 1


@pytest.mark.parametrize(
    ("head", "expected"),
    [
        (dict(type="TauNormHead", tau=1.0), [3 / 5, 0.0, -1.0]),
        (dict(type="TauNormHead", tau=0.5), [3 / 5**0.5, 0.0, -2.0]),
        (dict(type="CosineHead"), [18.0, 0.0, -30.0]),
        (dict(type="LogitAdjustedHead", tau=2.0), (torch.tensor([4, 1, -3]) - 2 * (SIZES / 5550).log()).tolist()),
    ],
)
def test_heads_at_test_time(head, expected):
    head = small_model(head=head).head.eval()
    head.fc.weight.data = F.pad(torch.tensor([[3.0, 4.0], [0.0, 2.0], [-4.0, 0.0]]), (0, 62))
    if head.fc.bias is not None:
        head.fc.bias.data.fill_(1)
    assert head((torch.eye(64)[:1],))[0].tolist() == pytest.approx(expected, abs=1e-5)


@pytest.mark.gpu
@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-3), ("bf16", 0.15)])
def test_the_gpu_gives_the_cpus_step(exact_gpu, precision, tolerance):
    torch.manual_seed(0)
    model = small_model(type="RMLClassifier", mix=dict(type="MRMixup"), gpu_precision=precision)
    x, partner, lam, results = torch.randn(8, 3, 32, 32), torch.randperm(8), torch.rand(8), []
    model.mix.draw = lambda size, device: (partner.to(device), lam.to(device))
    for device in ("cpu", "cuda"):
        loss = model.parse_losses(model.to(device)(x.to(device), LABELS.to(device), mode="loss"))[0]
        gradients = torch.autograd.grad(loss, list(model.parameters()))
        results.append((loss.item(), torch.cat([gradient.flatten() for gradient in gradients]).cpu()))
    (cpu_loss, cpu), (gpu_loss, gpu) = results
    assert gpu_loss == pytest.approx(cpu_loss, rel=tolerance / 10)
    assert (gpu - cpu).norm() / cpu.norm() < tolerance
