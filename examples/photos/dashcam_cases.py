"""Make labelled photos look like dashcam footage, to test that a model still tells them apart.

    python dashcam_cases.py LABELLED STREETS OUT

OUT/degraded has each photo dimmed, smeared and squeezed through H.264. In OUT/inset, the lower
middle of each photo stands beside the road in a street frame, which is degraded in the same way.
Intact photos get the same treatment, so that flagging a seam or a blur shows as a false alarm.
"""

import sys
from itertools import cycle
from pathlib import Path

import av
import cv2
import numpy as np

from roaddmg.assess.photo_labels import read_labels
from roaddmg.ground.overlay import write_picture
from roaddmg.ground.photos import read_pixels
from roaddmg.ground.scale import resize

WIDTH, HEIGHT = 480, 360
INSET = 200, 140
"""A sixth of the frame."""


def degraded(pixels):
    dimmed = cv2.convertScaleAbs(cv2.blur(resize(pixels, WIDTH, HEIGHT), (3, 1)), None, 0.65, 15)
    encoder = av.CodecContext.create("libx264", "w")
    encoder.width, encoder.height, encoder.pix_fmt = WIDTH, HEIGHT, "yuv420p"
    encoder.options = {"qp": "36"}
    (packet,) = encoder.encode(av.VideoFrame.from_ndarray(dimmed, "rgb24")) + encoder.encode()
    decoder = av.CodecContext.create("h264", "r")
    (frame,) = decoder.decode(packet) + decoder.decode()
    return frame.to_ndarray(format="rgb24")


def inset(pixels, street, on_the_left):
    height, width = pixels.shape[:2]
    part = resize(pixels[height // 4 :, width // 8 : -width // 8], *INSET)
    left = 10 if on_the_left else WIDTH - INSET[0] - 10
    scene = resize(street, WIDTH, HEIGHT).copy()
    window = scene[130 : 130 + INSET[1], left : left + INSET[0]]
    alpha = cv2.blur(np.ones(part.shape[:2]), (15, 15), borderType=cv2.BORDER_CONSTANT)[..., None]
    window[:] = part * alpha + window * (1 - alpha)
    return scene


def main(labelled, streets, out):
    pairs = zip(read_labels(labelled), cycle(read_labels(streets)))
    for number, (label, street) in enumerate(pairs):
        pixels = read_pixels(label.path, HEIGHT)
        scene = inset(pixels, read_pixels(street.path, HEIGHT), number % 2)
        write_picture(degraded(pixels), out / "degraded" / label.name)
        write_picture(degraded(scene), out / "inset" / label.name)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
