"""The materials of a hyperspectral scene, and where they lie. Writes unmixing.png.

Run: python examples/unmixing.py SCENE.npz
The file holds `cube` (height x width x bands) and, to check against, `endmembers` and `names`.
"""

import sys

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.metrics.pairwise import cosine_similarity

import dyadica as dy

scene = np.load(sys.argv[1])
parts = dy.Parts(len(scene["endmembers"])).fit(scene["cube"], layout="cube")
parts.picture("unmixing.png")

angles = np.arccos(cosine_similarity(parts.components, scene["endmembers"]).clip(-1, 1))
found, reference = linear_sum_assignment(angles)
areas = parts.maps().mean(axis=(0, 1))
for part, material in zip(found, reference, strict=True):
    name, angle = scene["names"][material], angles[part, material]
    print(f"Part {part} is {name}, within {angle:.3f} rad, on {areas[part]:.0%} of the scene")
print(f"Mean angle: {angles[found, reference].mean():.3f}")
