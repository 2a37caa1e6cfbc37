#!/bin/sh
# `train` on one node, with a process for each GPU that the job was given, or one without any.
# Warned two minutes before the time limit, it saves its state: submit it again to resume.
#
#   sbatch --gpus-per-node=4 train.sbatch tiles --arch vrd-u2net --preset paper -o vrd.safetensors
#
#SBATCH --job-name=roaddmg-train
#SBATCH --nodes=1
#SBATCH --cpus-per-task=16
#SBATCH --mem=32G
#SBATCH --time=12:00:00
#SBATCH --signal=B:TERM@120
#SBATCH --requeue
set -eu
if [ "${SLURM_GPUS_ON_NODE:-0}" -gt 1 ]; then
    exec torchrun --standalone --nproc-per-node "$SLURM_GPUS_ON_NODE" -m roaddmg train "$@"
fi
exec roaddmg train "$@"
