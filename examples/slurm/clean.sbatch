#!/bin/sh
# Join the shards that predict.sbatch wrote under OUT, and grade the roads into OUT/roads.gpkg.
# It fails if a shard is missing.
#
#   sbatch clean.sbatch OUT
#
#SBATCH --job-name=roaddmg-clean
#SBATCH --mem=8G
#SBATCH --time=0:30:00
set -eu
roaddmg clean "$1"/shards/*.geojson -o "$1/found.geojson"
roaddmg vectorize "$1/found.geojson" -o "$1/roads.gpkg"
