#!/usr/bin/env bash
# spark-submit, with Delta Lake and the archive that deploy/pack.sh made. The driver runs here, in this Python.
#   deploy/submit.sh [spark-submit options] jobs/run.py INPUT --warehouse URI
set -euo pipefail

python=${PYTHON:-python3}
archive=${ARCHIVE:-$(dirname "$0")/../dist/upturn-env.tar}
[[ -f $archive ]] || { echo "There is no $archive. Make it with deploy/pack.sh." >&2; exit 1; }
delta=$("$python" -c 'from upturn.spark.session import delta_coordinate; print(delta_coordinate())')

exec spark-submit \
  --packages "$delta${PACKAGES:+,$PACKAGES}" \
  --archives "$archive#upturn-env" \
  --conf spark.executorEnv.PYTHONPATH=upturn-env \
  --conf "spark.pyspark.driver.python=$python" \
  --conf "spark.pyspark.python=${EXECUTOR_PYTHON:-python3}" \
  "$@"
