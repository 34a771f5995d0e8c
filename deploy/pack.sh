#!/usr/bin/env bash
# Pack upturn and its libraries into one archive for executors. Run it on their OS and Python version.
#   deploy/pack.sh               everything, about 3 GB with PyTorch's CUDA libraries
#   deploy/pack.sh --code-only   upturn alone, for executors whose Python has the libraries already
set -euo pipefail
cd "$(dirname "$0")/.."

archive=${ARCHIVE:-dist/upturn-env.tar}
staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT
options=(--quiet --no-compile --constraint constraints.txt --target "$staging")
[[ ${1:-} == --code-only ]] && options+=(--no-deps)

"${PYTHON:-python3}" -m pip install "${options[@]}" .
mkdir -p "$(dirname "$archive")"
tar -cf "$archive" -C "$staging" .
echo "$archive"
