"""A stand-in for an embedder: texts are as near as the words that they share."""

import hashlib
import re

DIMENSIONS = 256


def embed(text):
    # No two texts are wholly unlike, as mem0 leaves out hits with a low score.
    vector = [1.0] + [0.0] * (DIMENSIONS - 1)
    for word in re.findall(r"\w+", text.lower()):
        digest = hashlib.sha256(word.encode()).digest()
        for byte in digest[:2]:
            vector[1 + byte % (DIMENSIONS - 1)] += 1
    return vector
