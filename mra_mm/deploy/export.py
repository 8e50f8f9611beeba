"""`mra_mm.export`: a trained model without what only training needs."""

from pathlib import Path
from typing import Any

import torch
from mmengine.config import Config
from mmengine.dataset import Compose
from mmengine.registry import DefaultScope
from torch import nn

from mra_mm.arguments import Echo, PathLike, silent
from mra_mm.engine.own_call import own_call
from mra_mm.engine.task import PLUG_INS
from mra_mm.errors import UserError, as_user_errors
from mra_mm.outputs import check_outputs
from mra_mm.publishing import publish_text, publishing
from mra_mm.runs.checkpoints import FORMAT_VERSION
from mra_mm.runs.folder import EXPORTED_CONFIG, EXPORTED_WEIGHTS, last_checkpoint

from .trained import Trained, open_trained


@as_user_errors()
def export(
    run: PathLike,
    out: PathLike = "exported",
    *,
    config: PathLike | None = None,
    best: bool = False,
    stock: bool = False,
    force: bool = False,
    echo: Echo = silent,
) -> Path:
    """Write `out/config.py` and `out/model.pth`, and return the folder.

    Args:
        run: A run's folder, an exported folder or a checkpoint.
        config: The model's config. By default the one beside the checkpoint.
        best: Take the run's best checkpoint, not its last, where its config keeps one.
        stock: Use none of our modules. A detector is then slower.
        force: Replace an earlier export.
    """
    config_file, weights_file = Path(out, EXPORTED_CONFIG), Path(out, EXPORTED_WEIGHTS)
    if last_checkpoint(Path(out)):
        raise UserError(f"{out} is a run's own folder. Choose another --out.")
    with own_call():
        trained = open_trained(run, config, best=best)
        check_outputs([config_file, weights_file], [trained.checkpoint, trained.cfg.filename], force)
        model_cfg, state = trained.task.exported(trained.cfg.model.to_dict(), trained.build(), stock)
        model = trained.task.build(model_cfg)
        with DefaultScope.overwrite_default_scope(trained.task.scope):
            steps = Compose(trained.task.image_steps(trained.cfg)).transforms
    if (ours := _our_parts([*model.modules(), *steps])) and stock:
        raise UserError(f"The stock toolbox has nothing like {', '.join(ours)}. Export without --stock.")
    imports = _imports(trained.cfg, with_ours=bool(ours))
    text = _config(trained, model_cfg, imports).pretty_text
    dropped = set(model.load_state_dict(state, strict=False).unexpected_keys)
    weights = {key: value.detach().cpu().contiguous().clone() for key, value in state.items() if key not in dropped}
    model.load_state_dict(weights)
    before = trained.checkpoint.stat().st_size
    with publishing(weights_file) as partial:
        torch.save(dict(meta=_meta(trained, model), state_dict=weights), partial)
    publish_text(config_file, text)
    after = weights_file.stat().st_size
    echo(f"Wrote {config_file} and {weights_file}: {after / 1e6:.1f} MB, from {before / 1e6:.1f} MB.")
    echo(f"It needs mra_mm for {', '.join(ours)}." if ours else "It needs none of mra_mm's modules.")
    if others := [name for name in imports if not _is_ours(name)]:
        echo(f"Its config imports {', '.join(others)}.")
    return Path(out)


def _config(trained: Trained, model_cfg: dict[str, Any], imports: list[str]) -> Config:
    task = trained.task
    # The stock inferencers read the pipeline from a data set, and mmdet's also builds it, without reading any file.
    dataset = dict(type=task.stock_dataset, pipeline=[dict(type="LoadImageFromFile"), *task.image_steps(trained.cfg)])
    cfg = Config(dict(default_scope=task.scope, model=model_cfg, test_dataloader=dict(dataset=dataset)))
    cfg.visualizer = dict(type=task.stock_visualizer, name="visualizer")
    if limits := task.own_limits(trained.cfg):  # `predict` takes the groups' limits from here
        cfg.test_evaluator = {"type": task.metric, task.limits_argument: limits}
    if imports:
        cfg.custom_imports = dict(imports=imports)
    return cfg


def _imports(cfg: Config, with_ours: bool) -> list[str]:
    """Other people's all stay, because one may act without giving the model a module."""
    imports = (cfg.get("custom_imports") or {}).get("imports") or []
    others = [name for name in ([imports] if isinstance(imports, str) else imports) if not _is_ours(name)]
    return [PLUG_INS[cfg.default_scope], *others] if with_ours else others


def _our_parts(parts: list[Any]) -> list[str]:
    """Name those that are ours, or are built on ours."""
    classes = set(map(type, parts))
    return sorted(cls.__name__ for cls in classes if any(_is_ours(base.__module__) for base in cls.__mro__))


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] == "mra_mm"


def _meta(trained: Trained, model: nn.Module) -> dict[str, Any]:
    counts = dict(counts=trained.counts.to_dict()) if trained.counts else {}
    ours = dict(format=FORMAT_VERSION, **trained.task.describe(model), **counts)
    ours |= dict(operating_point=trained.point | dict(data="the run's validation data")) if trained.point else {}
    return dict(dataset_meta=dict(classes=trained.names, palette="random"), mra_mm=ours)
