"""What light, lens, sensor and encoder do to a picture."""

import cv2
import numpy as np

from hdtcore.arrays import Floats, Image
from hdtcore.geometry import homography, image_corners, side_lengths
from hdtcore.learning.chance import Rng, between, log_between


def turn_matrix(yaw: float, pitch: float, roll: float) -> Floats:
    """Return the 2x2 matrix by which a distant plane's picture changes as it turns, in radians."""
    tilt: Floats = np.array([[np.cos(yaw), 0], [np.sin(yaw) * np.sin(pitch), np.cos(pitch)]])
    spin: Floats = np.array([[np.cos(roll), -np.sin(roll)], [np.sin(roll), np.cos(roll)]])
    return spin @ tilt


def random_view(rng: Rng, *, strength: float = 1.0) -> Floats:
    """Return a turn of up to 55 degrees of yaw, 35 of pitch and 32 of roll, times `strength`."""
    limits = np.radians([55, 35, 32]) * strength
    return turn_matrix(*limits * rng.uniform(-1, 1, 3) * rng.random(3) ** 0.4)


def paste(canvas: Image, picture: Image, source: Floats, target: Floats) -> None:
    """Paste a whole picture so that its `source` corners land on the canvas's `target` corners."""
    shrink = side_lengths(target)[0] / side_lengths(source)[0]
    if shrink < 0.7:
        size = np.maximum(np.array(picture.shape[::-1]) * shrink * 1.2, 2).astype(int)
        source = (source + 0.5) * size / picture.shape[::-1] - 0.5
        picture = cv2.resize(picture, size.tolist(), interpolation=cv2.INTER_AREA)
    matrix, extent = homography(source, target), canvas.shape[::-1]
    warped = cv2.warpPerspective(picture, matrix, extent, borderMode=cv2.BORDER_REPLICATE)
    cover = cv2.warpPerspective(np.ones(picture.shape, np.float32), matrix, extent)
    canvas[:] = cv2.blendLinear(warped, canvas, cover, 1 - cover)


def random_patch(rng: Rng, picture: Image, width: int, height: int) -> Image:
    """Return a random part of a picture at a random magnification, as `height` x `width`."""
    zoom = min(log_between(rng, 0.5, 2.5), picture.shape[0] / height, picture.shape[1] / width)
    rows, columns = max(1, int(height * zoom)), max(1, int(width * zoom))
    y = int(rng.random() * (picture.shape[0] - rows))
    x = int(rng.random() * (picture.shape[1] - columns))
    return cv2.resize(picture[y : y + rows, x : x + columns], (width, height))


def relight(rng: Rng, image: Image) -> Image:
    """Add uneven light, a hard shadow, infrared glare, and a random exposure."""
    height, width = image.shape
    light = rng.uniform(1 - between(rng, 0, 0.45), 1, (2, 4)).astype(np.float32)
    field = cv2.resize(light, (width, height))
    if rng.random() < 0.2:
        shadow = np.ones((height, width), np.float32)
        outline = image_corners(image.shape) + np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
        outline[2:, 1] = height * (between(rng, 0.2, 0.7) + rng.normal(0, 0.12, 2))
        cv2.fillConvexPoly(shadow, outline.astype(np.int32), between(rng, 0.3, 0.8))
        field = field * cv2.blur(shadow, (3, 3))
    lit = image * field
    if rng.random() < 0.08:
        lit = lit + between(rng, 0.2, 0.8) * cv2.blur(lit, (5, 5))
    gain = log_between(rng, 0.3, 1.25)
    lit = 255 * cv2.pow(np.minimum(lit, 255) / 255, log_between(rng, 0.6, 1.6))
    return cv2.convertScaleAbs(lit, alpha=gain, beta=max(0, 255 * (1 - gain)) * rng.random() ** 2)


def underexpose(rng: Rng, image: Image) -> Image:
    """Leave few grey levels, as deep shade does. Compression then takes far more of the detail."""
    gain = min(1.0, log_between(rng, 5, 16) / (float(image.std()) + 1))
    return cv2.convertScaleAbs(image, alpha=gain, beta=between(rng, 5, 50))


def degrade(rng: Rng, image: Image, *, strength: float = 1.0) -> Image:
    """Add defocus or motion blur, sharpening, sensor noise and compression."""
    kind = rng.random()
    if kind < 0.5:
        image = cv2.GaussianBlur(image, (0, 0), between(rng, 0.3, 0.3 + 0.8 * strength))
    elif kind < 0.65:
        dx, dy = (rng.normal(0, (1.3, 0.8)) * strength).clip(-3, 3).round().astype(int).tolist()
        trail = np.zeros((7, 7), np.float32)
        cv2.line(trail, (3 - dx, 3 - dy), (3 + dx, 3 + dy), 1)
        image = cv2.filter2D(image, -1, trail / trail.sum())
    if rng.random() < 0.25:
        amount = between(rng, 0.3, 1.5)
        image = cv2.addWeighted(image, 1 + amount, cv2.GaussianBlur(image, (0, 0), 1.3), -amount, 0)
    if rng.random() < 0.6:
        sigma = float(image.std()) * 0.25 * strength * rng.random() ** 2
        noisy = image + rng.standard_normal(image.shape, np.float32) * np.float32(sigma)
        image = noisy.clip(0, 255).astype(np.uint8)
    if rng.random() < 0.6:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(between(rng, 90 - 65 * strength, 95))]
        image = np.asarray(cv2.imdecode(cv2.imencode(".jpg", image, quality)[1], 0))
    return image
