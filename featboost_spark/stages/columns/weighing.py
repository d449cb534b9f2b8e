"""What each column adds to the text's features, and at what scale, by validation."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from featboost_spark.core.block import LABEL, SIDE, TEST, TRAIN, Block, stack
from featboost_spark.core.model import FEATURES
from featboost_spark.core.target import Target, weigh_classes
from featboost_spark.engine.blocks import Blocks
from featboost_spark.engine.cluster import Shared
from featboost_spark.stages.calibration.steps import above_zero
from featboost_spark.stages.classifiers.one_against_rest import fit_one_against_rest
from featboost_spark.stages.classifiers.settings import TrainingSettings
from featboost_spark.stages.columns.steps import ColumnEncoder, SideColumns
from featboost_spark.validation.metrics import Outcome, class_counts, class_figures

Scales = tuple[float, ...]  # One for each encoder, and last one for the text's features.

_FAINT = 0.02  # A column that shows no gain stays for other models, too small to sway this one.
_SCALES = (0.7, 0.35, 1.4, 2.8)  # The first is tried first, and wins ties.
_TRAINING_ROWS, _ENOUGH_HELD_ROWS = 20_000, 2000
_TELLING_F1, _LEAST_TELLING_ROWS = 0.97, 20
_HELD = "_held"


class Trial(NamedTuple):
    """Held-out rows under some scales."""

    outcome: Outcome
    losses: np.ndarray  # The SVM's own loss for each row, which shows smaller gains than errors do.


def weigh_columns(
    encoders: list[ColumnEncoder],
    splits: Callable[[], Iterable[Blocks]],
    training: TrainingSettings,
    seed: int,
) -> dict[str, Any]:
    """The `step` that adds the columns, and `findings`: for each, what it is and what it added.

    `splits` gives validation splits with FEATURES and SIDE.
    """
    names = [encoder.reading.name for encoder in encoders]
    is_own = [name not in names[:at] for at, name in enumerate(names)]

    def only(chosen: Iterable[bool], scale: float = _SCALES[0], text: float = 1) -> Scales:
        return (*(scale * is_chosen for is_chosen in chosen), text)

    def tried(plans: list[Scales]) -> dict[Scales, Trial]:
        return _try_scales(encoders, list(dict.fromkeys(plans)), splits(), training, seed)

    nothing, places = only([False] * len(names)), range(len(names))
    singly = [only(at == place for at in places) for place in places]
    trials = tried([nothing, *singly])
    helps = [_is_better(trials[plan], trials[nothing]) for plan in singly] if trials else is_own
    used = [own or helped for own, helped in zip(is_own, helps, strict=True)]
    members = {name: [u and n == name for u, n in zip(used, names, strict=True)] for name in names}
    together = [only(helps, scale) for scale in _SCALES]
    by_column = [only(chosen, text=text) for chosen in members.values() for text in (0, 1)]
    trials |= tried([plan for plan in (*together, *by_column) if plan not in trials])
    best = min(together, key=lambda plan: trials[plan].losses.mean()) if trials else together[0]

    findings: dict[str, dict[str, Any]] = {}
    for encoder, name in ((e, n) for e, n, own in zip(encoders, names, is_own, strict=True) if own):
        chosen = np.flatnonzero(members[name])
        findings[name] = {
            "kind": encoder.reading.kind,
            "features": sum(len(encoders[at].names) for at in chosen),
            "helps": any(helps[at] for at in chosen),
        }
        if trials:
            before, after = (
                trials[plan].outcome.figures() for plan in (nothing, only(members[name]))
            )
            findings[name] |= {f"{key}_gain": after[key] - before[key] for key in before}
            findings[name]["tells"] = _told_classes(trials[only(members[name], text=0)].outcome)
    kept = np.flatnonzero(used).tolist()
    step = SideColumns([encoders[at] for at in kept], [best[at] or _FAINT for at in kept])
    return {"step": step, "findings": findings}


def _is_better(trial: Trial, without: Trial) -> bool:
    """By more than the standard error of the paired difference."""
    gains = without.losses - trial.losses
    return bool(gains.mean() > gains.std() / np.sqrt(len(gains)))


def _told_classes(alone: Outcome) -> list[int]:
    """The classes that a column all but gives away by itself, unless nearly every row has them."""
    labels, predictions = alone.labels, alone.predictions
    classes = labels.shape[1] if labels.ndim == 2 else max(labels.max(), predictions.max()) + 1
    right, true, predicted = class_counts(labels, predictions, classes)
    is_sure = class_figures(right, true, predicted)["f1"] >= _TELLING_F1
    return np.flatnonzero(
        is_sure & (true >= _LEAST_TELLING_ROWS) & (true < 0.9 * labels.shape[0])
    ).tolist()


def _try_scales(
    encoders: list[ColumnEncoder],
    plans: list[Scales],
    splits: Iterable[Blocks],
    training: TrainingSettings,
    seed: int,
) -> dict[Scales, Trial]:
    """Empty where no row can be held out."""
    folds: list[list[Trial]] = []
    for split in splits if plans else ():
        rows = split.of(TRAIN, TEST).sample(_TRAINING_ROWS, "columns")
        if rows.counts.rows[TRAIN] and rows.counts.rows[TEST]:
            marked = rows.add(
                lambda block: {_HELD: np.full(len(block), block.role == TEST)}, [_HELD]
            )
            job = partial(
                _fit_and_score, rows.cluster.share(encoders), split.target, training, seed
            )
            folds.append(
                marked.select(FEATURES, SIDE, LABEL, _HELD).whole().run(job, [(p,) for p in plans])
            )
        if sum(len(fold[0].losses) for fold in folds) >= _ENOUGH_HELD_ROWS:
            break
    return {
        plan: Trial(Outcome.of_folds([t.outcome for t in parts]), stack([t.losses for t in parts]))
        for plan, parts in zip(plans, zip(*folds, strict=True), strict=False)
    }


def _fit_and_score(
    encoders: Shared[list[ColumnEncoder]],
    target: Target,
    training: TrainingSettings,
    seed: int,
    sample: Block,
    plan: Scales,
) -> Trial:
    chosen = np.flatnonzero(plan[:-1])
    step = SideColumns([encoders.value[at] for at in chosen], [plan[at] for at in chosen])
    rows, held = step.apply(sample[FEATURES] * plan[-1], sample[SIDE]), sample[_HELD]
    known, labels = sample[LABEL][~held], sample[LABEL][held]
    counts = np.maximum(target.counts(known), 1)
    weights = weigh_classes(counts, training.class_weight_power, training.class_weight_base)
    classes = np.arange(len(target))
    solution = fit_one_against_rest(
        rows[~held], known, classes, training.cost, weights, seed, most_passes=40
    )
    scores = rows[held] @ solution[:-1] + solution[-1]
    own = target.indicators(labels).toarray() > 0
    rest = weights[::-1] if len(target) == 2 and not target.several else 1
    losses = np.where(own, weights, rest) * np.maximum(1 - np.where(own, scores, -scores), 0) ** 2
    predictions = above_zero(scores) if target.several else scores.argmax(axis=1)
    return Trial(Outcome(labels, predictions), losses.sum(axis=1))
