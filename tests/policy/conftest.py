import pytest

from sayso._core.model.commands import Proposal, ToolChecks
from sayso._policy.file.parsing import parse_policy
from sayso._policy.matching.find_paths import find_targets
from sayso._policy.matching.workspace import Workspace, own_files


@pytest.fixture
def judge(project):
    """What a policy says of a call made in the project."""

    def judge(policy, tool, arguments, workspace=None):
        if isinstance(arguments, str):
            arguments = {"command": arguments}
        own = own_files(f"sqlite:///{project.parent}/ledger.db", project.parent / "rules.toml")
        targets = find_targets(tool, arguments, workspace or Workspace.of_this_process(), own)
        review = ToolChecks(arguments=arguments, targets=targets)
        proposal = Proposal(name=tool, sent=arguments, review=review, agent="agent")
        return parse_policy(policy, "policy").judge(proposal, review)

    return judge
