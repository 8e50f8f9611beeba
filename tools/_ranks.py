"""torchrun, ending with the cause of a failed job in place of its own traceback."""

import logging
import signal
import sys

from torch.distributed.elastic.multiprocessing.errors import ChildFailedError, ProcessFailure
from torch.distributed.run import parse_args, run


def cause(rank: int, failure: ProcessFailure) -> tuple[int, str]:
    """Return how likely a failure is to be a mere consequence of another, and its description."""
    text = failure.message["message"] if isinstance(failure.message, dict) else ""
    if text.startswith("UserError: "):
        return 0, text.rpartition("UserError: ")[2].strip()
    if failure.exitcode == -signal.SIGKILL:
        return 1, f"Rank {rank} was killed (SIGKILL), which often means that memory ran out. --resume goes on."
    if failure.exitcode < 0:
        return 1 if failure.exitcode != -signal.SIGTERM else 4, f"Rank {rank} ended with {failure.signal_name()}."
    lost_peer = "gloo" in text.lower() or "nccl" in text.lower()
    return 2 + lost_peer, f"Rank {rank} failed: {text or f'exit status {failure.exitcode}'}"


if __name__ == "__main__":
    logging.getLogger("torch.distributed.elastic.multiprocessing.api").setLevel(logging.CRITICAL)
    try:
        run(parse_args(sys.argv[1:]))
    except ChildFailedError as error:
        sys.exit(f"mra-mm: {min(cause(*each) for each in error.failures.items())[1]}")
