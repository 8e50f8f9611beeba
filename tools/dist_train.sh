#!/usr/bin/env bash
# Train on GPUS ranks: NCCL on GPUs, gloo without. Reads PORT, NNODES, NODE_RANK, MASTER_ADDR and PYTHON.
set -euo pipefail
source "$(dirname "$0")/_launch.sh"

(($# >= 2)) || usage "CONFIG GPUS [train.py arguments]"
start_ranks "$2" train.py "$1" "${@:3}"
