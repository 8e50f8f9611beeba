"""A failed download from Hugging Face ends in one of many errors, each with a long traceback. We give one message."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mra_mm.errors import UserError


@contextmanager
def explained_download(model: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub's, its HTTP library's and timm's have no base in common
        cause = next(iter(str(error).strip().splitlines()), type(error).__name__)[:200].rstrip(".")
        raise UserError(
            f"Cannot download {model} from Hugging Face: {cause}. Check its name and the network. Without a network, "
            "download it elsewhere, and give its folder or file in place of the name."
        ) from error


def download(repository: str, file: str) -> Path:
    from huggingface_hub import hf_hub_download

    with explained_download(repository):
        return Path(hf_hub_download(repository, file))
