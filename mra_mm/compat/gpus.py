"""torch's default build needs a newer driver and card than many machines have. It then only warns, and uses the CPU."""

import glob
import os
import shutil
import subprocess

import torch

from mra_mm.errors import UserError

CURE = (
    "Install the build that suits it, such as: pip install --force-reinstall torch torchvision --index-url "
    "https://download.pytorch.org/whl/cu126. To use the CPU on purpose, set CUDA_VISIBLE_DEVICES= (empty)."
)


def require_usable_gpus() -> None:
    """Stop if this machine has an NVIDIA GPU that this torch cannot use, unless the user has hidden it."""
    made = f"for CUDA {torch.version.cuda}" if torch.version.cuda else "without CUDA"
    build = f"torch {torch.__version__}, which is built {made}"
    if torch.cuda.is_available():
        oldest = min(
            (int(arch[3:].rstrip("af")) for arch in torch.cuda.get_arch_list() if arch.startswith("sm_")), default=0
        )
        major, minor = torch.cuda.get_device_capability()
        if 10 * major + minor < oldest:
            raise UserError(f"The {torch.cuda.get_device_name()} is too old for {build}. {CURE}")
    elif os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1", "NoDevFiles") and _has_gpu():
        raise UserError(f"This machine has a GPU, but {build}, cannot use it. Its driver may be too old. {CURE}")


def _has_gpu() -> bool:
    """A scheduler's job without GPUs sees their device files, but may not open them."""
    if program := shutil.which("nvidia-smi"):
        try:
            answer = subprocess.run([program, "-L"], capture_output=True, timeout=30, check=False)
        except (OSError, subprocess.TimeoutExpired):
            return False
        if answer.returncode == 0:
            return bool(answer.stdout.strip()) and b"No devices" not in answer.stdout
    return any(map(_opens, glob.glob("/dev/nvidia[0-9]*")))


def _opens(device: str) -> bool:
    try:
        os.close(os.open(device, os.O_RDONLY))
    except OSError:
        return False
    return True
