"""A 3D face, fitted to labels to supply what they lack: the rotation, and the hidden points."""

from collections.abc import Sequence

import cv2
import numpy as np

from hdtcore.arrays import Flags, Floats
from hdtcore.faces import rotations
from hdtcore.faces.markup import CHIN, LANDMARKS, MIRRORED, NOSE_BRIDGE, OUTER_EYE_CORNERS

MODES = 24
SOLID_SHAPE = (1 + MODES, LANDMARKS, 3)
"""The mean face, 1 wide between the outer eye corners, and then one deviation along each mode."""

_NOISE = 0.03
_YAW_NOISE = np.radians(4.0)  # published yaws are estimates, and no better than the fit


def learn_solid(faces: Sequence[tuple[Floats, Floats]]) -> Floats:
    """Return the principal components of (68, 3) faces, each given with its rotation."""
    shapes = np.array([(points - points.mean(0)) @ rotation for points, rotation in faces])
    shapes /= np.linalg.norm(shapes, axis=(1, 2), keepdims=True)
    shapes = np.concatenate([shapes, shapes[:, MIRRORED] * (-1, 1, 1)])
    mean = shapes.mean(0)
    _, spreads, modes = np.linalg.svd((shapes - mean).reshape(len(shapes), -1), False)
    modes = modes[:MODES] * spreads[:MODES, None] / len(shapes) ** 0.5
    eyes = np.ptp(mean[OUTER_EYE_CORNERS, 0])
    return np.asarray(np.concatenate([mean[None], modes.reshape(MODES, LANDMARKS, 3)]) / eyes)


def complete(solid: Floats, points: Floats, yaw: float | None) -> tuple[Floats, Floats]:
    """Return (68, 2) points with estimates in place of NaN, and the head's rotation."""
    known = ~np.isnan(points[:, 0])
    shape, rotation, scale, shift = _fit(solid, points, known, yaw)
    fitted = scale * on_outline(shape, rotation) @ rotation[:2].T + shift
    # A hidden point misses its label as the labelled points near it on the face miss theirs.
    apart = np.linalg.norm(shape[:, None] - shape[known], axis=2)
    nearness = np.exp(-0.5 * (apart / 0.15) ** 2)
    fitted += nearness @ (points - fitted)[known] / (nearness.sum(1, keepdims=True) + 0.1)
    return np.where(known[:, None], points, fitted), rotation


def _fit(
    solid: Floats, points: Floats, used: Flags, yaw: float | None
) -> tuple[Floats, Floats, float, Floats]:
    """Fit shape, rotation, scale and shift under weak perspective, by Gauss-Newton steps."""
    # Without a yaw, start from the side that is hidden: about 3 degrees for each point.
    guess = float(np.clip(3 * np.sign(solid[0, used, 0].round(3)).sum(), -80, 80))
    rotation = rotations.from_angles(guess if yaw is None else yaw, 0, 0)
    seen, basis = points[used], solid[:, used]
    model, target = ((flat - flat.mean(0)) @ (1, 1j) for flat in (basis[0] @ rotation[:2].T, seen))
    turn = complex(np.vdot(model, target) / np.vdot(model, model))
    rotation, scale = rotations.spun(rotation, float(np.angle(turn))), abs(turn)
    shift, amounts = seen.mean(0) - scale * rotation[:2] @ basis[0].mean(0), np.zeros(MODES)
    prior = np.eye(MODES + 7, MODES + 6)
    prior[MODES:] = 0
    for _ in range(8):
        shape = solid[0] + np.tensordot(amounts, solid[1:], 1)
        x, y, z = (on_outline(shape, rotation)[used] @ rotation.T).T
        one, zero = np.ones_like(x), np.zeros_like(x)
        rigid = [(zero, -z), (z, zero), (-y, x), (x, y), (one, zero), (zero, one)]
        slopes = np.concatenate([rotation[:2] @ basis[1:].mT, rigid]).reshape(MODES + 6, -1).T
        misses = ((seen - shift) / scale).T - (x, y)
        wanted = np.concatenate([-amounts, np.zeros(7)])
        if yaw is not None:  # sin(yaw) is rotation[0, 2]
            prior[-1, MODES + 1 : MODES + 3] = rotation[2:0:-1, 2] * (1, -1) / _YAW_NOISE
            wanted[-1] = (np.sin(np.radians(yaw)) - rotation[0, 2]) / _YAW_NOISE
        system = np.vstack([slopes / _NOISE, prior])
        right = np.concatenate([misses.ravel() / _NOISE, wanted])
        step = np.linalg.solve(system.T @ system + 1e-3 * np.eye(MODES + 6), system.T @ right)
        amounts += step[:MODES]
        rotation = cv2.Rodrigues(step[MODES : MODES + 3])[0] @ rotation
        shift, scale = shift + scale * step[-2:], scale * float(np.exp(step[-3].clip(-1, 1)))
    return solid[0] + np.tensordot(amounts, solid[1:], 1), rotation, scale, shift


def on_outline(shape: Floats, rotation: Floats) -> Floats:
    """Return a face with the far side of its jaw moved to the outline, where people label it.

    The face at the height of each pair of jaw points is taken to be half an ellipse.
    """
    shape = shape.copy()
    far = np.arange(CHIN) if rotations.turn_of(rotation) > 0 else 2 * CHIN - np.arange(CHIN)
    middles = (shape[far] + shape[2 * CHIN - far]) / 2
    sideways = shape[far] - middles
    forwards = np.zeros_like(sideways)
    fronts = np.interp(np.arange(CHIN), (4, CHIN), shape[[NOSE_BRIDGE, CHIN], 2])
    forwards[:, 2] = fronts - middles[:, 2]
    outwards = np.array([rotation[1, 1], -rotation[0, 1]]) @ rotation[:2] * np.sign(sideways[0, 0])
    along = np.arctan2(forwards @ outwards, sideways @ outwards).clip(0, np.pi / 2)[:, None]
    shape[far] = middles + sideways * np.cos(along) + forwards * np.sin(along)
    return shape
