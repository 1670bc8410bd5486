#!/bin/bash
# One run on eight GPUs of two hosts: sbatch examples/slurm.sh runs/hanabi
# Submitting it again goes on from the last checkpoint. All hosts must see the run folder.
#SBATCH --job-name=jaxmarl-coop
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=4
#SBATCH --time=04:00:00
#SBATCH --signal=TERM@120
set -euo pipefail
out=${1:?name the run folder}

# Each task takes one GPU. On TERM, two minutes before the limit, the run saves and stops.
if [ -e "$out/config.yaml" ]; then
    srun jaxmarl-coop resume "$out"
else
    srun jaxmarl-coop train r2d2 env=hanabi preset=gpu devices="$SLURM_NTASKS" out="$out"
fi
