#!/bin/bash
# Gathers photographs of intact scenery from four packages of Debian 12, without installing them.
#
#     fetch_scenery.sh OUT
#
# OUT/landscapes and OUT/close-ups are for training. OUT/unseen has every fourth landscape and the
# whole of one package. OUT/terms has each package's list of photographers and licences.
set -euo pipefail

mkdir -p "$1"/{{landscapes,close-ups,unseen}/intact,terms}
out=$(realpath "$1")
unpacked=$(mktemp -d)
trap 'rm -r "$unpacked"' EXIT
cd "$unpacked"

apt-get download endless-sky-data=0.9.8-1.2 tuxpaint-data=1:0.9.28-sdl2-1 \
    mate-backgrounds=1.26.0-1 lomiri-wallpapers-16.04=20.04.0-2
for package in *.deb; do
    dpkg-deb --extract "$package" .
    cp "usr/share/doc/${package%%_*}/copyright" "$out/terms/${package%%_*}.txt"
done

cd usr/share
cp games/endless-sky/images/land/*.jpg "$out/landscapes/intact"
printf "%s\n" "$out"/landscapes/intact/* | LC_ALL=C sort | sed -n "0~4p" |
    xargs -d "\n" mv -t "$out/unseen/intact"
cp tuxpaint/templates/*.jpg backgrounds/mate/nature/*.jpg "$out/close-ups/intact"
cp backgrounds/*.jpg "$out/unseen/intact"
