"""The decisions that validation makes, and the record of their evidence."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from featboost_spark.core.block import TRAIN, UNLABELLED
from featboost_spark.engine.blocks import RowCounts
from featboost_spark.stages.budget.plans import Dense, Plan
from featboost_spark.stages.budget.settings import LEAST_WIDTH, BudgetSettings
from featboost_spark.stages.budget.trial_tasks import Validation
from featboost_spark.validation.metrics import Outcome, gain_over

LONG_TEXT_WEIGHT = 0.5  # A long text's own words say more than their meanings' mean.

_MANY_LABELS = 3000  # With fewer, dense columns count for more, and validation is rough.
_DENSE_WEIGHT = 0.75
_LEAST_COMPONENT_SHARE = 0.2
_EVEN_CLASSES = 1.5  # Up to this ratio of sizes, class weights hardly matter.
_GUESSED_SHARE = 0.6  # About so many of the unlabelled rows get a label.
_LENGTH_FACTORS = (1, 2 / 3, 3 / 2)  # The default comes first.
_WIDTH_FACTORS, _WIDTHS_WITH_GUESSES = (1 / 8, 1 / 2, 1, 4, 16), (1, 4)
# In macro-F1: about the standard error between two widths; what a long text's extra terms must add.
_NOISE, _CLEAR_GAIN = 0.0025, 0.01
_LEAST_ERROR = 0.005  # A bootstrap of held-out rows misses the luck of the training rows.


class Offer(NamedTuple):
    """What a sample has beside its terms' ranking."""

    dense: Sequence[Dense]
    components: Dense | None
    guesses: bool
    several_kinds: bool  # Whether the terms are words and other kinds too.


class Choices(NamedTuple):
    """The options taken, from which a plan follows. None stands for the usual value."""

    dense: bool
    components: bool
    guesses: bool
    length_factor: float = 1
    class_weight_power: float | None = None
    words_only: bool = False


class Decision(NamedTuple):
    """Options, as changes to `Choices`. The first stands unless another gains `errors` standard
    errors."""

    options: dict[str, dict[str, Any]]
    errors: float = 1


class Planner:
    """Tries each decision's options with the others at their default, and then the widths."""

    def __init__(
        self, settings: BudgetSettings, counts: RowCounts, several: bool, offer: Offer
    ) -> None:
        """`several` says whether a document can have several labels."""
        labelled, unlabelled = counts.rows[TRAIN], counts.rows[UNLABELLED]
        class_counts = counts.class_counts[counts.class_counts > 0]
        self._settings, self._offer, self._several = settings, offer, several
        self._keeps_narrow = settings.long_texts or several
        self._labelled, self._unlabelled = labelled, unlabelled
        self._uneven = several or class_counts.max() > _EVEN_CLASSES * class_counts.min()
        self._base = min(settings.base_width or settings.max_features, settings.max_features)
        # The more classes, the fewer rows are on each one's side, and the more each must count.
        # With several labels, each label's threshold sees to that.
        self._length = 0.64 * (max(0 if several else len(class_counts), 2) / 2) ** 0.15
        # Components fade out as labels grow many or unlabelled rows few, so no one row matters.
        unlabelled_share = unlabelled / (unlabelled + labelled)
        self._component_share = (1 - labelled / _MANY_LABELS) * math.sqrt(unlabelled_share)
        few = labelled < _MANY_LABELS
        self._default = Choices(
            dense=bool(offer.dense) and settings.trust_dense and (few or not settings.long_texts),
            components=bool(offer.components) and self._component_share >= _LEAST_COMPONENT_SHARE,
            guesses=offer.guesses,
        )
        self._decisions = self._list_decisions(few)

    def choose(self, validation: Validation, seed: int) -> tuple[Plan, dict[str, Any]]:
        """The plan, and the evidence as JSON values."""
        chosen, decisions = self._default, []
        if validation.folds:
            options = [
                o for decision in self._decisions.values() for o in decision.options.values()
            ]
            outcomes = validation.outcomes([self._tried(option) for option in options])
            for step, decision in self._decisions.items():
                tried = {name: outcomes[self._tried(o)] for name, o in decision.options.items()}
                record = _decide(tried, decision.errors, seed)
                chosen = chosen._replace(**decision.options[record["choice"]])
                decisions.append({"step": step} | record)
        if (power := self._settings.class_weight_power) is not None:
            # Only now, so that pinning the power that was chosen changes no other choice.
            chosen = chosen._replace(class_weight_power=power)
            decisions = [record for record in decisions if record["step"] != "class weight power"]
        plan = self._plan(chosen)
        if not validation.folds:
            return plan, {"validation_rows": 0, "decisions": [], "curve": []}
        plan, evidence = self._choose_width(plan, validation)
        return plan, evidence | {"decisions": decisions}

    def _list_decisions(self, few: bool) -> dict[str, Decision]:
        default, decisions = self._default, {}
        if default.guesses or default.components:
            uses: dict[str, dict[str, Any]] = {}
            if default.guesses:
                uses["components and " * default.components + "guessed labels"] = {}
            if default.components:
                uses["components"] = {"guesses": False}
            uses["none"] = {"guesses": False, "components": False}
            decisions["use of unlabelled rows"] = Decision(uses)
        if self._offer.dense:
            order = (default.dense, not default.dense)
            options = {"kept" if kept else "left out": {"dense": kept} for kept in order}
            decisions["dense columns"] = Decision(options, 0 if default.dense and not few else 1)
        if not default.guesses:  # Few labels cannot tell these options apart.
            lengths = {f"{self._length * f:.2f}": {"length_factor": f} for f in _LENGTH_FACTORS}
            decisions["row length"] = Decision(lengths)
            if self._offer.several_kinds and not self._settings.long_texts:
                kinds = {"every kind": {}, "words only": {"words_only": True}}
                decisions["terms"] = Decision(kinds)
            if self._uneven and self._settings.class_weight_power is None:
                usual = self._usual_power(guesses=False)
                powers = {f"{p:g}": {"class_weight_power": p} for p in (usual, usual - 0.5)}
                decisions["class weight power"] = Decision(powers)
        return decisions

    def _tried(self, option: dict[str, Any]) -> Plan:
        return self._plan(self._default._replace(**option))

    def _plan(self, choices: Choices) -> Plan:
        learned_from = self._labelled + choices.guesses * _GUESSED_SHARE * self._unlabelled
        weight = _DENSE_WEIGHT * max(_MANY_LABELS / learned_from, 1) ** 0.2
        factor = LONG_TEXT_WEIGHT if self._settings.long_texts else 1
        dense = [part.times(factor * weight) for part in self._offer.dense if choices.dense]
        if self._offer.components and choices.components:
            dense.insert(0, self._offer.components.times(self._component_share * weight))
        power = choices.class_weight_power
        power = self._usual_power(choices.guesses) if power is None else power
        narrow = self._keeps_narrow or self._offer.guesses
        width = self._base if narrow else self._settings.max_features
        length = self._length * choices.length_factor
        return Plan(width, tuple(dense), choices.guesses, length, power, choices.words_only)

    def _usual_power(self, guesses: bool) -> float:
        """Guesses, and the thresholds of several labels, already favour the small classes."""
        return 0.5 if guesses or self._several else 1.0

    def _choose_width(self, plan: Plan, validation: Validation) -> tuple[Plan, dict[str, Any]]:
        """The plan at its best width, and the evidence as JSON values."""
        # A few given labels cannot show the clear gain that a long text's extra terms need.
        fixed = plan.guesses and self._settings.long_texts
        widest = plan._replace(width=self._base if fixed else self._settings.max_features)
        limit = validation.width(widest)
        # Trials with guessed labels are slow, and their few given labels show only large losses.
        factors = _WIDTHS_WITH_GUESSES if plan.guesses else _WIDTH_FACTORS
        widths = [int(factor * self._base) for factor in factors]
        plans = [
            plan._replace(width=width)
            for width in widths
            if max(LEAST_WIDTH, plan.dense_width + 1) <= width
            and width < (limit if width <= self._base else limit / 3)
        ]
        plans.append(widest)
        # Wide trials are slow on long texts, so the widest wait until a narrower one has paid.
        first = plans[: 1 + sum(option.width <= self._base for option in plans)]
        outcomes = validation.outcomes(first if self._keeps_narrow else plans)
        if len(outcomes) < len(plans) and self._narrowest(outcomes) == first[-1]:
            outcomes = validation.outcomes(plans)
        chosen = self._narrowest(outcomes)
        figures = {option: outcome.figures() for option, outcome in outcomes.items()}
        return chosen, {
            "validation_accuracy": figures[chosen]["accuracy"],
            "validation_macro_f1": figures[chosen]["macro_f1"],
            "validation_rows": outcomes[chosen].labels.shape[0],
            "curve": [{"features": validation.width(p)} | found for p, found in figures.items()],
        }

    def _narrowest(self, outcomes: dict[Plan, Outcome]) -> Plan:
        """The first of these plans, which grow wider, that is within noise of the best."""
        merits = {plan: outcome.figures()["macro_f1"] for plan, outcome in outcomes.items()}
        for plan in merits:
            if self._keeps_narrow and plan.width > self._base:
                merits[plan] -= _CLEAR_GAIN - _NOISE
        return next(plan for plan in merits if merits[plan] >= max(merits.values()) - _NOISE)


def _decide(tried: dict[str, Outcome], errors: float, seed: int) -> dict[str, Any]:
    """The first option stands unless another beats it by more than so many standard errors."""
    default, *others = tried
    gains = {name: gain_over(tried[default], tried[name], seed) for name in others}
    clear = [
        name for name, (gain, error) in gains.items() if gain > errors * max(error, _LEAST_ERROR)
    ]
    choice = default
    reason = f"The default: no other option beat it{' beyond the noise' * bool(errors)}."
    if clear:
        choice = max(clear, key=gains.__getitem__)
        gain, error = gains[choice]
        reason = f"{100 * gain:.1f} ± {100 * error:.1f} points of macro-F1 above the default."
    evidence = [{"option": name} | outcome.figures() for name, outcome in tried.items()]
    return {"choice": choice, "reason": reason, "tried": evidence}
