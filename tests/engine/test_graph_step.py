"""A CUDA graph replays fixed operations on fixed shapes. The CPU tests show that a step is such a sequence."""

import copy

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from mra_mm.engine import load_config, train
from mra_mm.engine.graph_step import model_signature, why_not_capturable
from tests.classification_cases import assert_same_weights, build_model, small_config, small_model

# isort: split
from mmengine.optim import OptimWrapper, build_optim_wrapper

METHODS = ["erm", "cb_focal", "ldam_drw", "balanced_softmax", "remix_drs", "mra_drs", "mra_head_drs", "mra_plus"]
aten = torch.ops.aten


class Tape(TorchDispatchMode):
    """Records a step as a graph would, and refuses what a graph cannot hold."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        reads_values = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(op.tags)
        assert not reads_values, f"{op} waits for the device"
        assert op is not aten.lift_fresh.default, "a tensor is built on the host"
        result = op(*args, **(kwargs or {}))
        if op.namespace == "aten":
            self.calls.append((op, args, kwargs or {}, result))
        return result

    @torch.no_grad()
    def replay(self):
        fresh = {}
        for op, args, kwargs, recorded in self.calls:
            args, kwargs = tree_map_only(torch.Tensor, lambda t: fresh.get(id(t), t), (args, kwargs))
            for old, new in zip(tree_leaves(recorded), tree_leaves(op(*args, **kwargs)), strict=True):
                fresh[id(old)] = new


def batch(seed):
    generator = torch.Generator().manual_seed(seed)
    images = torch.randint(256, (6, 3, 8, 8), dtype=torch.uint8, generator=generator)
    return dict(inputs=images, data_samples=torch.randint(10, (6,), generator=generator))


def start(method):
    cfg = load_config(f"mra_mm::cifar_lt/resnet32_{method}.py", {"model.backbone.depth": 8})
    torch.manual_seed(0)
    model = build_model(cfg.model, [2**n for n in range(10)])
    optimiser = build_optim_wrapper(model, cfg.optim_wrapper)
    model.train_step(batch(0), optimiser)
    return model, optimiser


@pytest.mark.parametrize("method", METHODS)
def test_a_recorded_step_trains_on_other_batches(method):
    (eager, eager_optimiser), (taped, taped_optimiser) = start(method), start(method)
    assert why_not_capturable(taped_optimiser) is None
    static = batch(1)
    torch.manual_seed(1)
    with Tape() as tape:
        taped.train_step(static, taped_optimiser)
    for seed in (2, 3):
        for key, tensor in batch(seed).items():
            static[key].copy_(tensor)
        torch.manual_seed(seed)
        tape.replay()
    for seed in (1, 2, 3):
        torch.manual_seed(seed)
        eager.train_step(batch(seed), eager_optimiser)
    assert_same_weights(taped, eager)


@pytest.mark.parametrize("fault", [lambda x: x.sum().item(), lambda x: x[x > 0], lambda x: x + torch.tensor([1.0])])
def test_the_tape_notices_faults(fault):
    with pytest.raises(AssertionError), Tape():
        fault(torch.ones(2))


def test_switches_change_the_signature():
    model = small_model()
    before = model_signature(model)
    model(torch.randn(2, 3, 8, 8), torch.tensor([0, 1]), mode="loss")
    assert model_signature(model) == before
    model.head.loss_module.class_balanced = True
    reweighted = model_signature(model)
    model.backbone.requires_grad_(False)
    assert before != reweighted != model_signature(model)


def test_optimisers_that_need_the_host_are_named():
    def reason(kind, wrapper=(), **options):
        return why_not_capturable(OptimWrapper(kind([torch.zeros(1, requires_grad=True)], **options), **dict(wrapper)))

    assert "fused=True" in reason(torch.optim.SGD)
    assert "capturable=True" in reason(torch.optim.AdamW, fused=True)
    assert "clipping" in reason(torch.optim.SGD, dict(clip_grad=dict(max_norm=1)), fused=True)


def gpu_config(method, folders, work_dir, **options):
    """Eight epochs of two batch shapes, with a rate that changes in each of the first five."""
    cfg = small_config(method, folders, work_dir, epochs=8, **{"env_cfg.cudnn_benchmark": False}, **options)
    for deferred in (cfg.train_dataloader.sampler, *cfg.get("custom_hooks", ())):
        if "start_epoch" in deferred:
            deferred.start_epoch = 4
    return cfg


@pytest.mark.gpu
@pytest.mark.parametrize(("method", "precision"), [("mra_plus", "bf16"), ("mra_drs", "fp32"), ("ldam_drw", "bf16")])
def test_graph_training_equals_plain_training(exact_gpu, folders, tmp_path, method, precision):
    graphed, plain = (
        train(
            gpu_config(method, folders, tmp_path / name, **{"train_cfg.graph": graph, "model.gpu_precision": precision})
        )
        for name, graph in [("graphed", True), ("plain", False)]
    )
    assert graphed.train_loop.step.replays >= 24
    assert plain.train_loop.step is None
    assert_same_weights(graphed.model, plain.model, rtol=1e-4, atol=1e-5)
    assert graphed.metrics == pytest.approx(plain.metrics, abs=0.01)


@pytest.mark.gpu
def test_a_graph_run_resumes(exact_gpu, folders, tmp_path):
    cfg = gpu_config("mra_drs", folders, tmp_path, **{"default_hooks.checkpoint.interval": 3})
    whole = train(copy.deepcopy(cfg))
    cfg.update(resume=True, load_from=str(tmp_path / "epoch_3.pth"), experiment_name="resumed graph")
    assert_same_weights(train(cfg).model, whole.model, rtol=1e-4, atol=1e-5)


@pytest.mark.gpu
def test_a_mixer_that_draws_on_the_host_is_not_recorded(folders, tmp_path):
    runner = train(gpu_config("mixup", folders, tmp_path, **{"model.mix.type": "Mixup"}))
    assert runner.train_loop.step.replays == 0
    assert runner.iter == 32
