"""The soak, as briefly as it can run unless `make soak` gives it time. See docs/faults.md."""

import os

from soak import soak
from soak_server import SoakServer
from variants import hands_over


@hands_over
def test_soak(variant, tmp_path):
    seed, seconds = (int(os.environ.get(name) or 0) for name in ("SEED", "KEYWAY_SOAK_SECONDS"))
    print(f"\n{variant}, seed {seed}")
    with SoakServer(variant, tmp_path, *variant.jitter(seed)) as server:
        print(*soak(server, seed, seconds), sep="\n")
