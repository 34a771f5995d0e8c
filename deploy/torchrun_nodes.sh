#!/usr/bin/env bash
# Fine-tune on several nodes. Run the same line on each; the export and the output must be on storage that all share.
#   NODES=4 FIRST_NODE=host deploy/torchrun_nodes.sh EXPORT_DIR --output DIR [--reverse]
set -euo pipefail

exec torchrun \
  --nnodes "${NODES:?the number of nodes}" \
  --nproc-per-node "${PROCESSES:-gpu}" \
  --rdzv-backend c10d \
  --rdzv-endpoint "${FIRST_NODE:?the address of one node}:${PORT:-29400}" \
  --rdzv-id upturn \
  --max-restarts "${RESTARTS:-0}" \
  "$(dirname "$0")/../jobs/train_chatbot.py" "$@"
