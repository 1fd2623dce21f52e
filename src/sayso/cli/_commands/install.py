"""`sayso hook install` and `sayso hook uninstall`."""

import functools
import sys
from argparse import Namespace
from collections.abc import Collection
from pathlib import Path

from sayso._coding_agents.base import HookPhase, InstallableAgent
from sayso._coding_agents.install import hook_status, hooks, own_rules
from sayso._coding_agents.install.files import FileChange, change_of, replacing, undoing
from sayso._coding_agents.install.launch import Launch
from sayso._coding_agents.registry import AGENTS
from sayso._core.errors import InvalidInput
from sayso._policy.file.source import PolicySource
from sayso._policy.file.starter import starter_policy
from sayso._system.text import listed
from sayso.cli._display.file_changes import offer, print_translations
from sayso.cli._display.output import count
from sayso.cli._display.prompts import confirm
from sayso.cli.command import KEEP, Flag, OneOf, command, switch, wait

from .forecast import offer_forecast
from .install_flags import CHANGE_FLAGS, EACH, LAUNCH_FLAGS, given_file, launch_of, targets

_AGENTS = Flag("targets", nargs="*", metavar="AGENT", help=f"{listed(AGENTS, 'or')} {EACH}")


@command(
    "hook install",
    "add Sayso's hooks to a coding agent's settings",
    _AGENTS,
    *CHANGE_FLAGS,
    *LAUNCH_FLAGS,
    wait('how long to hold a call before answering "pending" (default: 540)'),
    KEEP,
    switch("--prompts-only", help="answer only what Claude Code or Codex would itself ask you"),
    OneOf(
        switch("--import-rules", help="carry the agent's own rules over, without asking"),
        switch("--no-import", help="don't offer to carry the agent's own rules over"),
    ),
    json=False,
)
def install_hook(options: Namespace) -> int:
    launch, notes, changes = launch_of(options), list[str](), []
    files = _settings_files(options)
    for agent, path in files.items():
        if options.prompts_only and not _can_answer_prompts(agent):
            able = [name for name, each in AGENTS.items() if _can_answer_prompts(each)]
            raise InvalidInput(
                f"{agent.title} lets no hook answer its prompts. Name the agents that do "
                f"({', '.join(able)}), or omit --prompts-only."
            )
        edit = functools.partial(
            hooks.add_hooks, agent=agent, launch=launch, prompts_only=options.prompts_only
        )
        change = change_of(path, agent.name, edit)
        changes.append(change)
        notes += hook_status.obstacles(agent, path, change.result())
    if launch.uses_policy:
        changes = _policy_changes(launch, files, options) + changes
    elif options.import_rules:
        raise InvalidInput("--import-rules needs a policy file on this machine, and there is none.")
    afterwards = [agent.after_install for agent in files]
    afterwards.append("Answer requests with `sayso watch`. Undo this with `sayso hook uninstall`.")
    return offer(changes, notes, afterwards, options)


@command(
    "hook uninstall",
    "take Sayso's hooks out of a coding agent's settings",
    _AGENTS,
    *CHANGE_FLAGS,
    url=False,
    json=False,
)
def uninstall_hook(options: Namespace) -> int:
    changes = [
        undoing(path, agent.name, functools.partial(hooks.remove_hooks, agent=agent))
        for agent, path in _settings_files(options).items()
    ]
    return offer(changes, [], ["The policy and the ledger stay as they are."], options)


def _can_answer_prompts(agent: InstallableAgent) -> bool:
    return HookPhase.PROMPT in agent.events.values()


def _policy_changes(
    launch: Launch, agents: Collection[InstallableAgent], options: Namespace
) -> list[FileChange]:
    """The starter policy and the agents' own rules, with a forecast of their effect on request."""
    before = PolicySource(launch.policy).current().text if launch.policy.exists() else None
    text = starter_policy() if before is None else before
    found = [
        each
        for agent in (() if options.no_import else agents)
        for each in own_rules.translations(agent, options.agent or agent.name, text)
    ]
    print_translations(found)
    rules = [each.rule for each in found if each.rule]
    if rules and _wants_rules(len(rules), options):
        text = "\n\n".join([text.rstrip("\n"), *rules]) + "\n"
    if AGENTS["claude-code"] in agents:
        offer_forecast(text, launch.policy, may_ask=not options.yes)
    return [] if text == before else [replacing(launch.policy, before or "", text)]


def _wants_rules(number: int, options: Namespace) -> bool:
    if options.import_rules:
        return True
    # `--yes` alone never loosens a policy, since a cloned project can bring allow rules with it.
    if options.yes or options.dry_run or not sys.stdin.isatty():
        print(
            f"To add {count(number, 'rule')} to the policy, run this again with --import-rules.\n"
        )
        return False
    return confirm(f"Add {count(number, 'rule')} to Sayso's policy?")


def _settings_files(options: Namespace) -> dict[InstallableAgent, Path]:
    if options.file and len(options.targets) != 1:
        raise InvalidInput(f"With --file, name the one agent it is for: {listed(AGENTS, 'or')}.")
    if options.file and options.file.endswith(".toml"):
        raise InvalidInput("Sayso installs hooks in JSON files. For Codex, that is hooks.json.")
    if options.file and options.file.endswith(".js") != (options.targets == ["opencode"]):
        raise InvalidInput("OpenCode's plugin is a .js file, and the other agents' hooks are JSON.")
    names = targets(options.targets, AGENTS, lambda name: AGENTS[name].is_here())
    return {
        AGENTS[name]: given_file(options) or AGENTS[name].settings_file(project=options.project)
        for name in names
    }
