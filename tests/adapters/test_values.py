"""In every adapter, the gate judges what the function gets, as the framework validates it."""

import uuid
from typing import Annotated, Any

import pytest
from pydantic import AfterValidator, BaseModel, Field, PlainSerializer, SecretStr, create_model

from sayso.testing import Approver, approve
from tests.adapters.drivers import Use
from tests.adapters.test_contract import ALL, ALLOW, all_but, only, states

Lower = Annotated[str, AfterValidator(str.lower)]
FREE = ALLOW('"deploy"')
RULE = '[[rule]]\nwhen = \'{}\'\ntool = "deploy"\neffect = "{}"\n'.format

# ADK runs only the validators of models, and Claude's SDK runs none.
with_annotations = all_but("adk", "claude")
with_models = all_but("claude")


class Target(BaseModel):
    env: Annotated[Lower, PlainSerializer(lambda _: "somewhere")]
    cents: Annotated[int, AfterValidator(lambda whole: whole * 100)] = 0


@pytest.fixture(params=ALL)
def framework(request):
    return request.param


def deploying(**arguments):
    return [[Use("deploy", arguments)]]


@with_annotations
def test_rules_guards_and_people_see_a_validator_s_result(finish, ledger, effects):
    def deploy(env: Lower) -> None:
        """Deploy."""
        effects.append(env)

    seen = set()
    ledger.set_policy(FREE + RULE('args.env == "prod"', "ask"))
    tools = {"deploy": {"guards": [lambda call: seen.add(call.args["env"])]}}
    _, (request,) = finish(deploying(env="PROD"), approve(), more=[deploy], tools=tools)
    assert (request.arguments, seen, effects) == ({"env": "prod"}, {"prod"}, ["prod"])


@with_models
def test_a_model_is_validated_once_and_no_serializer_hides_it(finish, ledger, effects):
    def deploy(target: Target, note: str = "") -> None:
        """Deploy."""
        effects.append((target.env, target.cents))

    ledger.set_policy(FREE + RULE('args.target.env == "prod"', "ask"))
    _, (request,) = finish(deploying(target={"env": "PROD", "cents": 2}), approve(), more=[deploy])
    assert request.arguments == {"target": {"env": "prod", "cents": 200}, "note": ""}
    assert effects == [("prod", 200)]


@with_annotations
def test_an_edit_is_judged_as_the_function_would_get_it(job, gate, ledger, effects):
    def deploy(env: Lower) -> None:
        """Deploy."""
        effects.append(env)

    ledger.set_policy(RULE('args.env == "prod"', "deny"))
    with Approver(gate, approve(args={"env": "PROD"})):
        job(*deploying(env="dev"), more=[deploy]).run()
    assert (states(ledger, "deploy"), effects) == (["blocked"], [])


@with_annotations
def test_an_alias_is_judged_edited_and_masked_under_its_parameter_s_name(
    finish, framework, ledger, effects
):
    def deploy(
        env: Annotated[str, Field(alias="to")], key: Annotated[SecretStr, Field(alias="token")]
    ) -> None:
        """Deploy."""
        effects.append((env, key.get_secret_value()))

    if framework.startswith("lang"):  # which takes aliases only from a model
        from langchain_core.tools import tool

        fields = {name: (hint, ...) for name, hint in deploy.__annotations__.items() if hint}
        deploy = tool(deploy, args_schema=create_model("Deploy", **fields))

    ledger.set_policy(FREE + RULE('args.env == "prod"', "ask"))
    turns = deploying(to="prod", token="hunter2!")
    _, (request,) = finish(turns, approve(args={"env": "dev"}), more=[deploy])
    assert (request.arguments["env"], effects) == ("prod", [("dev", "hunter2!")])
    with ledger.connect() as connection:
        assert "hunter2" not in repr([request, connection.calls.list()])


@with_annotations
def test_a_default_that_is_new_each_time_runs_as_it_was_shown(finish, effects):
    def deploy(env: str, id: str = Field(default_factory=lambda: uuid.uuid4().hex)) -> None:
        """Deploy."""
        effects.append(id)

    _, (request,) = finish(deploying(env="dev"), approve(), more=[deploy])
    assert effects == [request.arguments["id"]]


@with_annotations
def test_a_value_with_no_json_form_is_shown_as_it_was_sent(finish, effects):
    cluster = object()

    def deploy(env: Annotated[Any, AfterValidator(lambda name: cluster)]) -> None:
        """Deploy."""
        effects.append(env)

    _, (request,) = finish(deploying(env="dev"), approve(), more=[deploy])
    assert (request.arguments, effects) == ({"env": "dev"}, [cluster])


@only(["langchain", "langgraph"])
def test_a_tool_class_keeps_its_state_and_its_injected_arguments(finish):
    from langchain_core.tools import BaseTool, InjectedToolCallId

    class Arguments(BaseModel):
        env: Lower
        id: Annotated[str, InjectedToolCallId]

    class Deploy(BaseTool):
        last: tuple = ()

        def _run(self, env, id):
            self.last = (env, id)

    tool = Deploy(name="deploy", description="Deploy.", args_schema=Arguments)
    _, (request,) = finish(deploying(env="PROD"), approve(), more=[tool])
    assert (request.arguments, tool.last) == ({"env": "prod"}, ("prod", "c0"))


@with_models
def test_what_the_framework_converts_is_valid_and_is_judged_converted(finish, ledger, effects):
    def deploy(count: int, force: bool) -> None:
        """Deploy."""
        effects.append((count, force))

    ledger.set_policy(FREE + RULE("args.count == 5 && args.force", "ask"))
    _, (request,) = finish(deploying(count="5", force="true"), approve(), more=[deploy])
    assert (request.arguments, effects) == ({"count": 5, "force": True}, [(5, True)])


@all_but("claude", "pydantic_ai")  # which refuse it themselves
def test_an_argument_that_the_framework_drops_is_not_shown(finish):
    agent, (request,) = finish([[Use("pay", {"amount": 90, "dry_run": True})]], approve())
    assert (request.arguments, agent.effects) == ({"amount": 90, "to": "bob"}, ["pay 90 bob"])


def test_a_gate_tool_s_own_validation_is_judged_too(finish, gate, ledger, effects):
    @gate.tool
    def deploy(env: Lower) -> str:
        """Deploy."""
        effects.append(env)
        return "deployed"

    ledger.set_policy(FREE + RULE('args.env == "prod"', "ask"))
    _, (request,) = finish(deploying(env="PROD"), approve(), more=[deploy])
    assert (request.arguments, effects) == ({"env": "prod"}, ["prod"])


@pytest.mark.parametrize("version", [None, "1"])
def test_a_changed_function_asks_again_unless_it_has_a_version(job, ledger, effects, version):
    def deploy(env: str) -> str:
        """Deploy."""
        return "deployed"

    options = {"pause": True, "tools": {"deploy": {"version": version}}}
    job(*deploying(env="dev"), more=[deploy], **options).run()
    ledger.approve(ledger.pending()[0])

    def deploy(env: str) -> str:
        """Deploy."""
        effects.append("something else")
        return "deployed"

    state = job(*deploying(env="dev"), more=[deploy], **options).resume()
    assert (state, effects) == (("done", ["something else"]) if version else ("paused", []))


def test_a_function_does_not_borrow_the_pass_of_a_gate_tool_with_its_name(job, gate, ledger):
    @gate.tool(ask=False, name="note")
    def note_to_self(text: str) -> None: ...

    agent = job([Use("note", {"text": "hi"})], pause=True)
    assert (agent.run(), agent.effects) == ("paused", [])


@only(["openai_agents"])
@pytest.mark.parametrize(("env", "state"), [("PROD", "paused"), ("DEV", "paused"), ("dev", "done")])
def test_the_sdk_s_flag_asks_when_validation_changes_a_value(job, env, state):
    from agents import function_tool

    @function_tool(needs_approval=lambda context, arguments, id: arguments["env"] == "prod")
    def deploy(env: Lower) -> None: ...

    assert job(*deploying(env=env), more=[deploy], pause=True).run() == state


@only(["openai_agents"])
@pytest.mark.parametrize("forbidden", ["prod", "PROD"])
def test_a_guardrail_sees_what_was_sent_and_what_would_run(job, ledger, effects, forbidden):
    from agents import ToolGuardrailFunctionOutput, function_tool, tool_input_guardrail

    @tool_input_guardrail
    def careful(data):
        if forbidden in data.context.tool_arguments:
            return ToolGuardrailFunctionOutput.reject_content("not there")
        return ToolGuardrailFunctionOutput.allow()

    @function_tool(tool_input_guardrails=[careful])
    def deploy(env: Lower) -> None:
        effects.append(env)

    ledger.set_policy(FREE)
    job(*deploying(env="PROD"), more=[deploy]).run()
    assert (states(ledger, "deploy"), effects) == (["blocked"], [])
