import multiprocessing

from mra_mm.engine import train
from tests.classification_cases import small_config
from tests.training_cases import detector_config


def test_a_finished_classifier_leaves_no_loader_workers(tmp_path, folders):
    before = set(multiprocessing.active_children())
    train(small_config("smote", folders, tmp_path, **{"train_dataloader.num_workers": 1}))
    assert set(multiprocessing.active_children()) <= before


def test_a_finished_detector_leaves_none_and_can_still_validate(tmp_path, scenes):
    cfg = detector_config(tmp_path, scenes, steps=1)
    for loader in (cfg.train_dataloader, cfg.val_dataloader):
        loader.update(num_workers=1, persistent_workers=True)
    before = set(multiprocessing.active_children())
    runner = train(cfg)
    assert set(multiprocessing.active_children()) <= before
    assert sum(len(batch["inputs"]) for batch in runner.val_dataloader) == 21
