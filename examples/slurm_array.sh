#!/bin/bash
# A study as a SLURM job array. With forage_ma's environment active, and in a folder that all nodes
# share, submit it with the flags of train.compare:
#
#   sbatch examples/slurm_array.sh --config configs/sweep.toml --out results/sweep
#
# When all its tasks have ended, this trains whatever they left and writes the report:
#
#   python -m train.compare --config configs/sweep.toml --out results/sweep
#
# It has run on SLURM 22.05 with one node, and never on a cluster. Yours may ask for a partition.
#
#SBATCH --array=0-7
#SBATCH --cpus-per-task=2
#SBATCH --mem-per-cpu=2G
#SBATCH --time=01:00:00

# The array must run from 0 without gaps. To repeat only some tasks, say how many there were:
#   SHARDS=8 sbatch --array=3,5 examples/slurm_array.sh ...
shard="$SLURM_ARRAY_TASK_ID/${SHARDS:-$SLURM_ARRAY_TASK_COUNT}"
exec python -m train.compare "$@" --shard "$shard" --jobs "$SLURM_CPUS_PER_TASK"
