#!/usr/bin/env bash
# Train under Slurm. Reads GPUS, GPUS_PER_NODE, CPUS_PER_TASK, SRUN_ARGS, PORT and PYTHON.
set -euo pipefail
source "$(dirname "$0")/_launch.sh"

(($# >= 4)) || usage "PARTITION JOB_NAME CONFIG WORK_DIR [train.py arguments]"
GPUS_PER_NODE=${GPUS_PER_NODE:-8}
export MASTER_PORT=${PORT:-${MASTER_PORT:-29500}}
# SRUN_ARGS holds several words.
# shellcheck disable=SC2086
exec srun -p "$1" --job-name="$2" --gres="gpu:$GPUS_PER_NODE" --ntasks="${GPUS:-8}" \
    --ntasks-per-node="$GPUS_PER_NODE" --cpus-per-task="${CPUS_PER_TASK:-5}" --kill-on-bad-exit=1 ${SRUN_ARGS:-} \
    "$PYTHON" -u "$TOOLS/train.py" "$3" --work-dir="$4" --launcher=slurm "${@:5}"
