#!/usr/bin/env bash
# Test on GPUS ranks: NCCL on GPUs, gloo without. Reads PORT, NNODES, NODE_RANK, MASTER_ADDR and PYTHON.
set -euo pipefail
source "$(dirname "$0")/_launch.sh"

(($# >= 3)) || usage "CONFIG CHECKPOINT GPUS [test.py arguments]"
start_ranks "$3" test.py "$1" "$2" "${@:4}"
