#!/bin/sh
# One shard of `inpaint` per array task, all filling one folder. Submit it again to resume.
#
#   sbatch --array=0-7 --gpus-per-node=1 inpaint.sbatch masks --engine diffusion -o painted
#   sbatch --array=0-7 inpaint.sbatch masks --textures rubble -o painted
#
#SBATCH --job-name=roaddmg-inpaint
#SBATCH --cpus-per-task=4
#SBATCH --mem=32G
#SBATCH --time=4:00:00
#SBATCH --requeue
set -eu
exec roaddmg inpaint "$@" \
    --shard "${SLURM_ARRAY_TASK_ID:-0}/${SLURM_ARRAY_TASK_COUNT:-1}" > /dev/null
