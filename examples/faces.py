"""NMF finds eyes, noses and mouths; PCA finds whole faces. Writes faces-nmf.png and faces-pca.png.

Run: python examples/faces.py FACES
FACES is a folder of aligned pictures or a .npz stack, such as the CBCL faces.
"""

import sys

import numpy as np

import dyadica as dy

for model in "nmf", "pca":
    parts = dy.Parts(49, model=model).fit(sys.argv[1])
    parts.picture(f"faces-{model}.png")
    sizes = np.abs(parts.components)
    covered = (sizes > 0.2 * sizes.max(axis=1, keepdims=True)).mean()
    print(f"{model}: a part covers {covered:.0%} of the picture")
