import pytest
import torch

from mra_mm.engine import train
from tests.classification_cases import assert_same_weights, small_config
from tools.experiments.sweep.lanes import in_lanes


def check_lanes(folders, tmp_path, epochs):
    def config(seed, name):
        options = {"randomness.seed": seed, "env_cfg.cudnn_benchmark": False}
        return small_config("mra_drs", folders, tmp_path / f"{name}{seed}", epochs, **options)

    def work():
        cfg = config(seed := seeds.pop(), "together")
        cfg.custom_hooks = [dict(type="TakeTurnsHook", steps=1)]
        together[seed] = train(cfg)

    seeds, together = [0, 1], {}
    in_lanes(work, 2)
    for seed, runner in together.items():
        assert_same_weights(runner.model, train(config(seed, "alone")).model)
    assert not torch.equal(together[0].model.head.fc.weight, together[1].model.head.fc.weight)


def test_runs_that_take_turns_equal_runs_alone(folders, tmp_path):
    check_lanes(folders, tmp_path, epochs=2)


@pytest.mark.gpu
def test_runs_on_separate_streams_equal_runs_alone(exact_gpu, folders, tmp_path):
    check_lanes(folders, tmp_path, epochs=30)
