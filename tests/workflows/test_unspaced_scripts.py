import numpy as np

from tests.helpers import run_on, save

RANDOM = np.random.default_rng(0)


def test_the_baseline_splits_a_script_without_spaces_into_characters(spark, tmp_path):
    def text(label):
        own, shared = RANDOM.integers(20, size=5) + 20 * label, RANDOM.integers(40, 400, size=10)
        return "".join(chr(0x4E00 + code) for code in RANDOM.permutation([*own, *shared]))

    rows = [{"text": text(at % 2), "label": at % 2} for at in range(200)]
    baseline = run_on(save(rows, tmp_path / "in"), tmp_path / "run", settings={"baseline": True})[
        "baseline"
    ]
    assert (baseline["terms"], baseline["accuracy"]) == ("characters and their pairs", 1)
