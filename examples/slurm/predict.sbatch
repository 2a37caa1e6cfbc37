#!/bin/sh
# One shard of `predict` per array task, then clean.sbatch to join them:
#
#   job=$(sbatch --parsable --array=0-31 predict.sbatch out tiles/*.tif --roads region.gpkg)
#   sbatch --dependency=afterok:$job clean.sbatch out
#
# After the output folder come predict's own arguments. The array must run from 0 without gaps.
# If a task dies, submit the same again: finished blocks are reused.
#
#SBATCH --job-name=roaddmg-predict
#SBATCH --cpus-per-task=4
#SBATCH --mem=3G
#SBATCH --time=1:00:00
#SBATCH --requeue
set -eu
out=$1
shift
mkdir -p "$out/shards"
exec roaddmg predict "$@" \
    --shard "${SLURM_ARRAY_TASK_ID:-0}/${SLURM_ARRAY_TASK_COUNT:-1}" \
    --work-dir "$out/work" -o "$out/shards/${SLURM_ARRAY_TASK_ID:-0}.geojson"
