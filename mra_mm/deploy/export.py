"""Writing a trained model without what only training needs."""

from pathlib import Path
from typing import Any

import torch
from mmengine.config import Config
from torch import nn

from mra_mm.engine.checkpoints import FORMAT_VERSION, last_checkpoint, publish
from mra_mm.errors import UserError

from .trained import EXPORTED_CONFIG, EXPORTED_WEIGHTS, Trained, build_model

VISUALIZERS = {"detection": "DetLocalVisualizer", "classification": "UniversalVisualizer"}
# The stock inferencers read the pipeline from a data set, and mmdet's also builds it, without reading any file.
DATASETS = {"detection": "BaseDetDataset", "classification": "CustomDataset"}


def export(trained: Trained, out: Path, stock: bool = False) -> list[str]:
    """Write the config and the weights. Return the names of our modules that the model still needs."""
    if last_checkpoint(out):
        raise UserError(f"{out} is a run's own folder. Choose another --out.")
    model_cfg, state = _for_inference(trained, stock)
    dataset = dict(type=DATASETS[trained.task], pipeline=[dict(type="LoadImageFromFile"), *trained.steps()])
    cfg = Config(dict(default_scope=trained.cfg.default_scope, model=model_cfg, test_dataloader=dict(dataset=dataset)))
    cfg.visualizer = dict(type=VISUALIZERS[trained.task], name="visualizer")
    # `predict` takes the groups' limits from here.
    if limits := {key: value for key in ("thresholds", "group_thresholds") if (value := trained.metric_option(key))}:
        cfg.test_evaluator = dict(limits, type="ShotGroupMetric" if "thresholds" in limits else "LVISGroupMetric")
    model = build_model(cfg)
    ours = _our_modules(model)
    if stock and ours:
        raise UserError(f"The stock toolbox has nothing like {', '.join(ours)}. Export without --stock.")
    imports = trained.cfg.get("custom_imports", {}).get("imports", [])
    imports = [imports] if isinstance(imports, str) else imports
    if needed := [name for name in imports if ours or not name.startswith("mra_mm")]:
        cfg.custom_imports = dict(imports=needed)

    weights = {key: state[key].detach().cpu().contiguous().clone() for key in model.state_dict()}
    model.load_state_dict(weights)
    out.mkdir(parents=True, exist_ok=True)
    partial = out / f"{EXPORTED_WEIGHTS}.partial"
    torch.save(dict(meta=_meta(trained), state_dict=weights), partial)
    publish(partial, out / EXPORTED_WEIGHTS)
    cfg.dump(out / EXPORTED_CONFIG)
    return ours


def _for_inference(trained: Trained, stock: bool) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
    model_cfg = _without(trained.cfg.model.to_dict(), ("init_cfg", "pretrained", "train_cfg", "_scope_"))
    if trained.task == "classification":
        from mra_mm.classification.stock import as_stock

        return as_stock(model_cfg, trained.model)
    from mra_mm.detection.stock import TRAINING_ONLY
    from mra_mm.detection.stock_scores import as_stock_with_scores

    model_cfg = _without(model_cfg, TRAINING_ONLY) | dict(train_cfg=None)  # MaskRCNN has no default for it
    return as_stock_with_scores(model_cfg) if stock else model_cfg, trained.model.state_dict()


def _without(cfg: Any, keys: tuple[str, ...]) -> Any:
    if isinstance(cfg, dict):
        return {key: _without(value, keys) for key, value in cfg.items() if key not in keys}
    return type(cfg)(_without(item, keys) for item in cfg) if isinstance(cfg, list | tuple) else cfg


def _our_modules(model: nn.Module) -> list[str]:
    return sorted({type(module).__name__ for module in model.modules() if type(module).__module__.startswith("mra_mm")})


def _meta(trained: Trained) -> dict[str, Any]:
    ours = dict(format=FORMAT_VERSION) | (dict(counts=trained.counts.to_dict()) if trained.counts else {})
    return dict(dataset_meta=dict(classes=trained.names, palette="random"), mra_mm=ours)
