"""How much the seeded tests try. SYCLPRIMS_TEST_EFFORT multiplies it, for a long run."""

import os
import random

EFFORT = int(os.environ.get("SYCLPRIMS_TEST_EFFORT", "1"))
SEED = int(os.environ.get("SYCLPRIMS_TEST_SEED", "0"))


def sample(cases, count):
    return random.Random(SEED).sample(cases, min(count * EFFORT, len(cases)))
