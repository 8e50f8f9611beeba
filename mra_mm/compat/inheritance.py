"""mmengine resolves `package::path` through a fixed table of packages, and so refuses `mra_mm::`."""

from mmengine.config import Config

from mra_mm import CONFIG_ROOT

PREFIX = "mra_mm::"


def resolve(path: str) -> str:
    """Turn `mra_mm::lvis/x.py` into the installed file's path, and leave other paths alone."""
    return str(CONFIG_ROOT / path.removeprefix(PREFIX)) if path.startswith(PREFIX) else path


def allow_inheritance() -> None:
    stock = Config._get_cfg_path

    def get_cfg_path(cfg_path: str, filename: str) -> tuple[str, str | None]:
        return stock(resolve(cfg_path), filename)

    Config._get_cfg_path = staticmethod(get_cfg_path)
