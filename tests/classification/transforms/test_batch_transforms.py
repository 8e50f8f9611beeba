import pytest
import torch
from torchvision.transforms import AutoAugment, AutoAugmentPolicy, InterpolationMode
from torchvision.transforms.autoaugment import _apply_op

from mra_mm.classification import BatchAutoAugment, BatchCropFlip, BatchCutout, BatchResizedCrop
from mra_mm.classification.transforms.auto_augment import tabulate, tabulate_policy
from mra_mm.classification.transforms.batch import BGR_LUMA
from tests.classification_cases import build_model

CPU = torch.device("cpu")
SPACE = AutoAugment()._augmentation_space(10, (24, 32))
WARPS = ("ShearX", "ShearY", "Rotate")
ROUNDED = ("Brightness", "Color", "Contrast", "Sharpness", "AutoContrast")


@pytest.mark.parametrize("name", SPACE)
def test_each_operation_equals_torchvisions(name):
    torch.manual_seed(0)
    sizes, signed = SPACE[name]
    sizes = sizes.flatten().tolist()
    operations = [(name, size) for size in sizes + [-size if signed else size for size in sizes]]
    images = torch.randint(30, 200, (len(operations), 3, 24, 32), dtype=torch.uint8)
    images[0, 1] = 77  # a flat channel can be neither stretched nor equalised
    table = tabulate(operations, 24, 32, CPU)
    batch = table.apply(images.flip(1), torch.arange(len(images)), torch.tensor(BGR_LUMA), 128).flip(1)
    for image, ours, (_, size) in zip(images, batch, operations, strict=True):
        if name in ROUNDED:  # on integers torchvision truncates at every stage, and on floats it is exact
            expected = 255 * _apply_op(image / 255, name, size, InterpolationMode.NEAREST, None)
        else:
            expected = _apply_op(image, name, size, InterpolationMode.NEAREST, [128.0] * 3)
        gap = (ours.float() - expected).abs()
        if name in WARPS:  # a source exactly between two pixels may round either way
            assert (gap > 0).float().mean() <= (0.07 if name != "Rotate" else 0.01)
        else:
            assert gap.max() <= (name in ROUNDED)


def test_operations_are_drawn_as_the_policy_says():
    torch.manual_seed(0)
    operations, chances = tabulate_policy("cifar10", 32, 32, CPU)
    chosen = BatchAutoAugment.draw(chances, 100_000)
    policies = AutoAugment(AutoAugmentPolicy.CIFAR10).policies
    for step in (0, 1):
        drawn = operations.flags[chosen[:, step]].float().mean(0).tolist()
        expected = [
            sum(p[step][1] for p in policies if p[step][0] == name) / 25 for name in ("Equalize", "AutoContrast")
        ]
        assert drawn == pytest.approx(expected, abs=0.004)
    both = chosen[(chosen > 0).all(1)] - 1
    assert torch.equal(both[:, 0] // 4, both[:, 1] // 4)


def test_every_image_gets_its_own_crop_and_flip():
    torch.manual_seed(0)
    image = torch.arange(1, 37, dtype=torch.uint8).view(1, 1, 6, 6)
    assert len(BatchCropFlip(padding=1)(image.expand(500, 1, 6, 6)).unique(dim=0)) == 3 * 3 * 2


def test_cutout_covers_a_clipped_square():
    torch.manual_seed(0)
    areas = BatchCutout(size=4, fill=1)(torch.zeros(900, 1, 8, 8, dtype=torch.uint8)).sum((1, 2, 3))
    assert set(areas.tolist()) == {a * b for a in (2, 3, 4) for b in (2, 3, 4)}


def test_the_preprocessor_normalises_as_stock_and_augments_in_training_only():
    options = dict(mean=[1.0, 2.0, 3.0], std=[4.0, 5.0, 6.0], to_rgb=True)
    ours, stock = (
        build_model(dict(type="ImageClassifier", backbone=dict(type="CifarResNet"), data_preprocessor=cfg), [1])
        for cfg in (dict(options, type="BatchPreprocessor", transforms=[dict(type="BatchCutout")]), options)
    )
    batch = dict(inputs=torch.randint(99, (2, 3, 8, 8), dtype=torch.uint8), data_samples=torch.tensor([0, 0]))
    expected = stock.data_preprocessor(dict(inputs=batch["inputs"]))["inputs"]
    assert torch.equal(ours.data_preprocessor(batch, False)["inputs"], expected)
    assert not torch.equal(ours.data_preprocessor(batch, True)["inputs"], expected)


@pytest.mark.gpu
def test_the_gpu_gives_the_cpus_images():
    images, luma = torch.randint(256, (101, 3, 32, 32), dtype=torch.uint8), torch.tensor(BGR_LUMA)
    cpu, gpu = (
        tabulate_policy("cifar10", 32, 32, device)[0].apply(
            images.to(device), torch.arange(101, device=device), luma.to(device), 128
        )
        for device in (CPU, torch.device("cuda"))
    )
    assert ((cpu.int() - gpu.cpu()).abs() > 1).float().mean() < 1e-3


def test_a_resized_crop_stays_inside_the_image_and_covers_its_range_of_areas():
    torch.manual_seed(0)
    ramp = torch.arange(0, 256, 4, dtype=torch.uint8).expand(64, 64)
    images = torch.stack([ramp, ramp.T, ramp]).expand(300, -1, -1, -1)
    assert torch.equal(BatchResizedCrop((1, 1), 1, flip_prob=1)(images[:2]), images[:2].flip(3))
    cut = BatchResizedCrop((0.25, 1), 1, flip_prob=0)(images).float()
    width, height = (cut[:, 0, 0, -1] - cut[:, 0, 0, 0]) / 252, (cut[:, 1, -1, 0] - cut[:, 1, 0, 0]) / 252
    torch.testing.assert_close(width, height, atol=0.015, rtol=0)
    assert 0.24 < (width * height).min() < 0.28 and (width * height).mean() == pytest.approx(0.625, abs=0.04)
    assert (cut[:, 0].diff(dim=2) > 0).all()  # no border is repeated
