#!/usr/bin/env bash
# Pack upturn and its libraries into one archive for executors. Run it on their OS and Python version.
#   deploy/pack.sh               everything, several GB with PyTorch's CUDA libraries
#   deploy/pack.sh --code-only   upturn alone, for executors whose Python has the libraries already
set -euo pipefail
cd "$(dirname "$0")/.."

archive=${ARCHIVE:-dist/upturn-env.tar}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
options=(--quiet --no-compile --constraint constraints.txt --target "$scratch/env")
[[ ${1:-} == --code-only ]] && options+=(--no-deps)

deploy/cluster_wheel.sh "$scratch"
"${PYTHON:-python3}" -m pip install "${options[@]}" "$scratch"/*.whl
mkdir -p "$(dirname "$archive")"
# Spark refuses an archive that has an entry named "./".
ls "$scratch/env" | tar -cf "$archive" -C "$scratch/env" -T -
echo "$archive"
