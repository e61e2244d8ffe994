"""Runs a scenario in smolagents' `CodeAgent`."""

import sys
from collections.abc import Callable
from typing import Any

from matrix_scenario import Function, Scenario
from smolagents.agents import CodeAgent
from smolagents.memory import ActionStep
from smolagents.models import ChatMessage, Model, get_clean_message_list, tool_role_conversions
from smolagents.monitoring import LogLevel
from smolagents.tools import Tool


class ScenarioModel(Model):  # type: ignore[misc]
    """In place of `OpenAIModel`, which would add the `openai` package to the image."""

    def __init__(self, scenario: Scenario) -> None:
        super().__init__(model_id="code")
        self._scenario = scenario

    def generate(
        self, messages: list[Any], stop_sequences: list[str] | None = None, **_: object
    ) -> Any:
        plain = get_clean_message_list(messages, role_conversions=tool_role_conversions)
        content = self._scenario.chat(self.model_id, plain)["content"]
        # As its own client does for a model that takes no `stop`. The agent adds the closing tag.
        for stop in stop_sequences or []:
            content = content.split(stop)[0]
        return ChatMessage(role="assistant", content=content)


class ScenarioTool(Tool):  # type: ignore[misc]
    skip_forward_signature_validation = True

    def __init__(self, name: str, function: Function, scenario: Scenario) -> None:
        super().__init__()
        self.name = name
        self.description = scenario.description(name)
        self.inputs = {
            parameter: {"type": "any", "description": f"The {parameter}."}
            for parameter in scenario.parameters(name)
        }
        self.output_type = "any"
        self.forward = function


def run_agent(
    scenario: Scenario,
    functions: dict[str, Function],
    executor: Any,
    worded: Callable[[Exception], str],
) -> None:
    def show(step: Any) -> None:
        """In place of the agent's own log, which wraps lines and repeats the request."""
        if step.observations:
            print(step.observations, flush=True)
        if step.error:
            print(worded(step.error), file=sys.stderr, flush=True)

    agent = CodeAgent(
        tools=[ScenarioTool(name, function, scenario) for name, function in functions.items()],
        model=ScenarioModel(scenario),
        executor=executor,
        additional_authorized_imports=executor.additional_authorized_imports,
        verbosity_level=LogLevel.OFF,
        step_callbacks={ActionStep: show},
    )
    result = agent.run(scenario.request, return_full_result=True)
    print(result.output)
    if result.state != "success":
        sys.exit(f"the agent ended with {result.state}")
