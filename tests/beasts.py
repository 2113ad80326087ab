"""A drawn four-legged animal to teach, on cluttered ground."""

import cv2
import numpy as np

from hdtcore.objects.labels import Example


def field(seed, shape=(240, 320)):
    rng = np.random.default_rng(seed)
    patches = [(70, 140, 90), (120, 140, 130)][seed % 2] + rng.normal(0, 22, (6, 8, 1))
    image = cv2.resize(patches.astype(np.float32), shape[::-1])
    for _ in range(6):
        ends = rng.integers(0, shape[::-1], (2, 2)).tolist()
        cv2.line(image, *ends, rng.uniform(60, 200, 3).tolist(), 2)
    return (image + rng.normal(0, 6, (*shape, 1))).clip(0, 255).astype(np.uint8)


def add_beast(image, centre=(160, 120), size=150, *, seed=0, tilt=0, mirrored=False, grazing=False):
    """Draw one that faces left and is about `size` pixels long, and return its mask."""
    rng = np.random.default_rng(seed)
    turn = size * np.exp(1j * np.radians(tilt))

    def pixel(place):
        point = complex(*centre) + turn * (-place.conjugate() if mirrored else place)
        return round(point.real), round(point.imag)

    head = -0.42 + (0.14j if grazing else -0.3j) + complex(*rng.normal(0, 0.015, 2))
    limbs = [
        (-0.15 - 0.05j, 0.3 - 0.05j, 0.27),
        (-0.2 - 0.07j, head, 0.12),
        (head, head - 0.07 + 0.06j, 0.11),
    ]
    limbs += [(x + 0j, x + rng.normal(0, 0.025) + 0.36j, 0.075) for x in (-0.19, 0.34)]
    mask = np.zeros(image.shape[:2], np.uint8)
    for start, end, width in limbs:
        cv2.line(mask, pixel(start), pixel(end), 1, round(width * size))
    coat = rng.permutation([[30, 50, 110], [215, 220, 230], [35, 30, 30]])[0]
    image[mask > 0] = (coat + rng.normal(0, 5, (mask.sum(), 1))).clip(0, 255)
    return mask > 0


def example(seed=0, **placing):
    image = field(seed)
    return Example(f"beast{seed}", image, add_beast(image, seed=seed, **placing))


def herd(seeds):
    return [example(seed, size=120 + seed % 5 * 12, grazing=seed % 5 < 2) for seed in seeds]


def save(folder, examples):
    for kind in ("images", "masks"):
        (folder / kind).mkdir(parents=True)
    for own in examples:
        cv2.imwrite(folder / "images" / f"{own.name}.png", own.image)
        cv2.imwrite(folder / "masks" / f"{own.name}.png", own.mask * np.uint8(255))
    return folder
