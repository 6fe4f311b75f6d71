"""How the settings say that a run is cut into steps."""

from cubectl.profile.steps.model import StepRule
from cubectl.settings.sections.profile import ProfileSettings


def step_rule(settings: ProfileSettings) -> StepRule:
    return StepRule(settings.step_at, settings.steps)
