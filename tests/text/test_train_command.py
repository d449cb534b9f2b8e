import pyarrow as pa
import pytest

from featboost_spark.cli import main
from featboost_spark.stages.tokens.estimator import PhraseExtractor

SENTENCES = [
    "The DT B-NP\nbus NN I-NP\nstops VBZ O\nat IN O\nthe DT B-NP\nold JJ I-NP\n"
    "park NN I-NP\n. . O\n",
    "A DT B-NP\nlate JJ I-NP\ntram NN I-NP\nblocks VBZ O\nthe DT B-NP\nroad NN I-NP\n. . O\n",
]


def test_train_chunker_writes_weights_that_a_stage_uses(tmp_path, capsys):
    annotated, out = tmp_path / "train.txt", tmp_path / "weights.npz"
    annotated.write_text("\n".join(SENTENCES * 30))
    arguments = ["train-chunker", str(annotated), "--test", str(annotated), "--out", str(out)]
    with pytest.raises(SystemExit) as stopped:
        main(arguments)
    assert not stopped.value.code
    assert "np_f1_own_tags 100.00%" in capsys.readouterr().out
    step = PhraseExtractor(weights=str(out)).fitted_step()
    assert step.apply(pa.array(["The tram stops at the old road."])).to_pylist() == [
        ["tram", "old road"]
    ]
    with pytest.raises(SystemExit, match="--overwrite"):
        main(arguments)
