"""The models: how each does against the gauge, what to measure next, promotion and roll-back."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

from fastapi import APIRouter, Response
from pydantic import Field

from toolwear.shop.learning import suggestions
from toolwear.shop.learning.registry import Registry
from toolwear.shop.learning.reports import use_in_words
from toolwear.shop.learning.scoring import RECENT_LIVES, ModelScore, ScoredMeasurement, Scorer
from toolwear.store.models import Assignment, Scope, Target, assignments
from toolwear_services.console.actions import Action
from toolwear_services.console.chart import LEFT, RIGHT, TOP, Axis
from toolwear_services.console.receipts import Receipt
from toolwear_services.console.request_context import ConsoleState, RequestContext, Visiting

router = APIRouter()
_SCORING_S = 2.0
_CHANGES_SHOWN = 12
_RETIRED_SHOWN = 3
_CHART_BOTTOM = 170
_scorers: WeakKeyDictionary[ConsoleState, Scorer] = WeakKeyDictionary()


def model_scores(visit: Visiting) -> list[ModelScore]:
    """Every model, with where it is used, its error against later gauge readings, and signs of drift."""
    with visit.read() as connection:
        return _scorers.setdefault(visit.site, Scorer()).standings(connection, _SCORING_S)


def history(visit: Visiting) -> list[Assignment]:
    """Who assigned which model, and when. The latest first."""
    with visit.read() as connection:
        return assignments(connection, ended_too=True)[::-1]


def to_measure(visit: Visiting) -> suggestions.Suggestions:
    """The tool types to learn first, the lives that each still needs, and the tools to measure now."""
    with visit.read() as connection:
        return suggestions.suggest(connection, visit.now)


class Promote(Action):
    """Makes a shadow live wherever it shadows."""

    version: str

    def apply(self, visit: RequestContext) -> Receipt:
        return _receipt(_registry(visit).promote(self.version))


class RollBack(Action):
    """Goes back to the model that was live before."""

    scope: Scope
    target: str
    version: str = Field(description="The live version, so that a second call changes nothing.")
    now: bool = Field(default=False, description="Takes the tools in use off it too.")

    def apply(self, visit: RequestContext) -> Receipt:
        return _receipt(_registry(visit).roll_back([Target(self.scope, self.target)], self.now, self.version))


@router.get("/models")
def models(visit: Visiting) -> Response:
    everything = model_scores(visit)
    in_use = [one for one in everything if one.live_on or one.shadow_on]
    return visit.page(
        "models.html",
        standings=everything[: len(in_use) + _RETIRED_SHOWN],
        history=history(visit)[:_CHANGES_SHOWN],
        suggestions=to_measure(visit),
        axes=_axes,
        use_in_words=use_in_words,
        lives_wanted=suggestions.LIVES_WANTED,
        recent_lives=RECENT_LIVES,
    )


def _axes(checks: Sequence[ScoredMeasurement]) -> tuple[Axis, Axis]:
    """Readings in their order, and errors around zero."""
    reach_um = max(
        abs(um - check.measured_um) for check in checks for um in (check.wear_low_um, check.wear_high_um)
    )
    return Axis(0.5, len(checks) + 0.5, 1, LEFT, RIGHT), Axis.around(-reach_um, reach_um, _CHART_BOTTOM, TOP)


def _registry(visit: RequestContext) -> Registry:
    return Registry(visit.plant, visit.database, visit.person.name)


def _receipt(lines: Sequence[str]) -> Receipt:
    return Receipt(" ".join(lines).rstrip("."))
