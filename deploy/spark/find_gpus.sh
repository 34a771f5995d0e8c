#!/usr/bin/env bash
# Spark's discovery script: the GPUs of this machine, or those listed in UPTURN_GPUS (such as "0,1").
gpus=${UPTURN_GPUS:-$(nvidia-smi --query-gpu=index --format=csv,noheader | paste -sd,)}
echo "{\"name\": \"gpu\", \"addresses\": [\"${gpus//,/\",\"}\"]}"
