# Shared by the launch scripts: finds Python and starts the ranks.

TOOLS=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

# An active environment wins. Without one, use the one that `make` built.
if [[ -z ${PYTHON:-} ]]; then
    PYTHON=python
    if [[ -z ${VIRTUAL_ENV:-} && ${CONDA_DEFAULT_ENV:-base} == base && -x $TOOLS/../.venv/bin/python ]]; then
        PYTHON=$TOOLS/../.venv/bin/python
    fi
fi

usage() {
    echo "usage: $0 $1" >&2
    exit 2
}

# start_ranks RANKS SCRIPT [ARGUMENTS...]
start_ranks() {
    [[ $1 =~ ^[1-9][0-9]*$ ]] || { echo "$0: GPUS must be a positive number, not '$1'." >&2; exit 2; }
    exec "$PYTHON" "$TOOLS/_ranks.py" \
        --nnodes="${NNODES:-1}" --node_rank="${NODE_RANK:-0}" --nproc_per_node="$1" \
        --master_addr="${MASTER_ADDR:-127.0.0.1}" --master_port="${PORT:-29500}" \
        "$TOOLS/$2" "${@:3}" --launcher pytorch
}
