"""Drawn faces with known landmarks, from the 3D face that the shipped model carries."""

import cv2
import numpy as np

from hdtcore.faces import rotations
from hdtcore.faces.training.solid import SOLID_SHAPE, on_outline
from hdtcore.models.archive import read_archive

SOLID = read_archive("faces").array("solid", SOLID_SHAPE)
_FINE = 4


def wall(shape=(480, 640)):
    return np.tile(np.linspace(70, 110, shape[1]).astype(np.uint8), (shape[0], 1))


def add_face(image, centre=(320, 240), size=160, *, yaw=0, pitch=0, roll=0, shut=0.0, gape=0.0):
    """Draw a face about `size` pixels across, and return its landmarks."""
    shape = SOLID[0].copy()
    for upper, lower in (([37, 38], [41, 40]), ([43, 44], [47, 46])):
        shape[upper, 1] -= 0.015
        shape[upper] += shut * (shape[lower] - shape[upper])
    shape[65:68] = shape[63:60:-1]
    shape[[55, 56, 57, 58, 59, 65, 66, 67], 1] += gape * np.array([6, 9, 10, 9, 6, 9, 10, 9]) / 40
    shape[5:12, 1] += gape * np.array([3, 6, 8, 9, 8, 6, 3]) / 40
    rotation = rotations.from_angles(yaw, pitch, roll)
    scale = size / 1.66

    def project(points):
        return points @ rotation[:2].T * scale + centre

    points = project(on_outline(shape, rotation))
    left, top = np.floor(np.array(centre) - 1.3 * size).astype(int)
    side = int(2.6 * size)
    zoom = max(1, _FINE * 100 // size)
    layers = np.zeros((2, side * zoom, side * zoom), np.uint8)

    def fine(places):
        return (((places - (left, top) + 0.5) * zoom - 0.5) * 16).round().astype(np.int32)

    def fill(places, shade):
        for layer, level in zip(layers, (shade, 255), strict=True):
            cv2.fillPoly(layer, [fine(places)], level, cv2.LINE_AA, 4)

    def stroke(places, shade, width):
        pen = max(1, round(width * scale * zoom))
        cv2.polylines(layers[0], [fine(places)], False, shade, pen, cv2.LINE_AA, 4)

    def blob(middle, radii, depth=0.0):
        turns = np.linspace(0, 2 * np.pi, 24)[:, None]
        ring = np.hstack([np.cos(turns), np.sin(turns), depth * np.cos(2 * turns)])
        return project(middle + ring * (*radii, 1))

    fill(blob((0, 1.1, 0.6), (0.55, 0.7)), 135)
    fill(blob((0, -0.55, 0.65), (1.0, 1.0)), 35)
    brow = project(
        shape[[17, 19, 24, 26]] - [[0, 0.3, -0.1], [0, 0.5, 0], [0, 0.5, 0], [0, 0.3, -0.1]]
    )
    fill(cv2.convexHull(np.vstack([points, brow]).astype(np.float32))[:, 0], 180)
    for eye in (slice(36, 42), slice(42, 48)):
        fill(blob(shape[eye].mean(0) - (0, 0.03, 0), (0.2, 0.13)), 140)
    stroke(points[[39, 31]], 160, 0.05)
    stroke(points[[42, 35]], 150, 0.05)
    stroke(points[27:31], 205, 0.09)
    layers[0] = cv2.GaussianBlur(layers[0], (0, 0), 0.035 * scale * zoom)
    for first in (36, 42):
        eye, before = points[first : first + 6], layers[0].copy()
        fill(eye, 205)
        inside = layers[0] != before
        fill(blob(SOLID[0, first : first + 6].mean(0), (0.065, 0.065)), 30)
        layers[0][~inside] = before[~inside]
        stroke(eye[:4], 35, 0.025)
    for line, shade, width in ((slice(17, 22), 55, 0.06), (slice(22, 27), 55, 0.06)):
        stroke(points[line] + (0, 0.02 * scale), shade, width)
    stroke(points[31:36], 95, 0.035)
    fill(points[48:60], 120)
    fill(points[60:68], 30)
    stroke(points[[48, 61, 62, 63, 54]], 50, 0.02)

    to_image = np.array([[1, 0, left], [0, 1, top]], float)
    drawn, cover = (
        cv2.warpAffine(
            cv2.resize(layer, (side, side), interpolation=cv2.INTER_AREA),
            to_image,
            image.shape[::-1],
        )
        for layer in layers
    )
    image[:] = cv2.blendLinear(drawn, image, cover / np.float32(255), 1 - cover / np.float32(255))
    return points


def portrait(**placing):
    image = wall()
    return image, add_face(image, **placing)


def error(face, points):
    """Mean landmark error, over the face's size."""
    return np.hypot(*(face.landmarks - points).T).mean() / np.ptp(points, axis=0).max()


def write_pts(path, points, *, newline="\n"):
    rows = [
        "version: 1",
        "n_points:  68",
        "{",
        *(f"{x + 1:.2f} {y + 1:.2f}" for x, y in points),
        "}",
        "",
    ]
    path.write_bytes(newline.join(rows).encode())
