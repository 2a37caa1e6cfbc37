#!/usr/bin/env bash
# One round of correcting and fine-tuning. Needs roaddmg[train].
#
# Usage: adapt.sh IMAGE ROADS CORRECTED FOLDER
#
# CORRECTED is what the page of `roaddmg review` saved. FOLDER, a new one for each round, gets the
# adapted model, its result and the page for the next round.
set -euo pipefail
image=$1 roads=$2 corrected=$3 out=$4
model=${MODEL:-roads}

roaddmg tile "$image" --damage "$corrected" --model "$model" -o "$out/tiles" |
    roaddmg train --init "$model" -o "$out/adapted.safetensors"
roaddmg predict "$image" --roads "$roads" --model "$out/adapted.safetensors" |
    roaddmg clean -o "$out/found.geojson"
roaddmg review "$out/found.geojson" --image "$image" -o "$out/map.html"
