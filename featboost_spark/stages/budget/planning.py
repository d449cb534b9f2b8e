"""The decisions that validation makes, and the record of their evidence."""

from typing import Any

from featboost_spark.stages.budget.settings import BudgetSettings
from featboost_spark.stages.budget.trial_tasks import Validation
from featboost_spark.stages.budget.trials import Plan
from featboost_spark.validation.metrics import Outcome, gain_over

Changes = dict[str, Any]  # Fields of a Plan.

_LENGTHS = (0.7, 0.45, 1.0)  # The default comes first.
_POWERS = (1.0, 0.5)
_BUDGET_SHARES = (1 / 16, 1 / 4, 1, 2)


class Planner:
    """Each decision's options are tried one at a time, with the others at their default."""

    def __init__(self, settings: BudgetSettings, components: int, guessing: bool) -> None:
        given = settings.class_weight_power
        powers = _POWERS if given is None else (given,)
        self._default = Plan(settings.max_features, components, guessing, _LENGTHS[0], powers[0])
        unlabelled: dict[str, Changes] = {}
        if guessing:
            unlabelled["components and guessed labels"] = {}
        if components:
            unlabelled["components"] = {"guesses": False}
            unlabelled["terms only"] = {"guesses": False, "components": 0}
        decisions: dict[str, dict[str, Changes]] = {
            "use of unlabelled rows": unlabelled,
            "row length": {f"{length:g}": {"length": length} for length in _LENGTHS},
            "class weight power": {f"{p:g}": {"class_weight_power": p} for p in powers},
        }
        self._decisions = {step: options for step, options in decisions.items() if len(options) > 1}

    @property
    def plans(self) -> list[Plan]:
        """What the folds must prepare for."""
        return self._trials() + _resized(self._default)

    def choose(self, validation: Validation, seed: int) -> tuple[Plan, dict[str, Any]]:
        """The plan, and the evidence as JSON values."""
        outcomes = validation.outcomes(self._trials())
        if not outcomes:
            return self._default, {"validation_rows": 0, "decisions": [], "curve": []}
        chosen, decisions = self._default, []
        for step, options in self._decisions.items():
            tried = {name: outcomes[self._default._replace(**o)] for name, o in options.items()}
            decision = _decide(tried, seed)
            chosen = chosen._replace(**options[decision["choice"]])
            decisions.append({"step": step} | decision)

        # Plans that the terms cannot fill would repeat a point of the curve.
        by_width = {validation.width(plan): plan for plan in [*_resized(chosen), chosen]}
        outcomes |= validation.outcomes([p for p in by_width.values() if p not in outcomes])
        figures = outcomes[chosen].figures()
        return chosen, {
            "validation_accuracy": figures["accuracy"],
            "validation_macro_f1": figures["macro_f1"],
            "validation_rows": len(outcomes[chosen].labels),
            "decisions": decisions,
            "curve": [
                {"features": width} | outcomes[by_width[width]].figures()
                for width in sorted(by_width)
            ],
        }

    def _trials(self) -> list[Plan]:
        changes = [change for options in self._decisions.values() for change in options.values()]
        return list(dict.fromkeys(self._default._replace(**change) for change in changes))


def _resized(plan: Plan) -> list[Plan]:
    """The same plan under other budgets, as far as they leave room beside the components."""
    budgets = (int(share * plan.budget) for share in _BUDGET_SHARES)
    return [plan._replace(budget=budget) for budget in budgets if budget > plan.components]


def _decide(tried: dict[str, Outcome], seed: int) -> dict[str, Any]:
    """The first option stands unless another beats it by more than a standard error."""
    default, *others = tried
    gains = {name: gain_over(tried[default], tried[name], seed) for name in others}
    clear = [name for name, (gain, error) in gains.items() if gain > error]
    choice, reason = default, "The default: no other option beat it by a standard error."
    if clear:
        choice = max(clear, key=gains.__getitem__)
        gain, error = gains[choice]
        reason = f"{100 * gain:.1f} ± {100 * error:.1f} points of macro-F1 above the default."
    evidence = [{"option": name} | outcome.figures() for name, outcome in tried.items()]
    return {"choice": choice, "reason": reason, "tried": evidence}
