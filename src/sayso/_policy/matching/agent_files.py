"""The files and settings of each coding agent that the policy treats with special care.

They are here, and not with each agent's hooks, because a server judges calls too.
"""

from msgspec import Struct


class AgentFiles(Struct, frozen=True, kw_only=True):
    """A pattern for files is a regular expression for the end of a path, in any letter case."""

    # A change to one of these can switch a gate off, so it asks. Spaces in it are ignored.
    steering: str
    settings: str = ""  # these hold Sayso's hook, or a switch for it, among other things
    whole_hook: str = ""  # all of such a file is Sayso's hook
    switches: str = ""  # the names of the settings that turn hooks off
    instructions: str = ""  # what the model reads at the start of each chat
    sign_ins: tuple[str, ...] = ()  # the ends of the paths of its credentials, as plain text


AGENT_FILES = {
    "claude-code": AgentFiles(
        steering=r"""\.claude\.json | managed-(settings|mcp)\.(json|d/.*)
            | \.claude (/settings[^/]*\.json | /(hooks|skills|commands|agents|plugins)(/.*)?)?""",
        settings=r"\.claude/settings[^/]*\.json",
        switches="disableAllHooks|allowManagedHooksOnly|CLAUDE_CODE_SIMPLE",
        instructions=r"claude(\.local|\.override)?\.md|\.claude/rules/.*",
        sign_ins=("/.claude/.credentials.json",),
    ),
    "codex": AgentFiles(
        steering=r"\.codex (/[^/]*\.(toml|json) | /\.env | /(hooks|rules|agents|plugins)(/.*)?)?",
        settings=r"\.codex/(hooks\.json|config\.toml)",
        switches=r"\b(codex_)?hooks *=|trusted_hash",
        instructions=r"agents(\.local|\.override)?\.md",
        sign_ins=("/.codex/auth.json",),
    ),
    "copilot": AgentFiles(
        steering=r"""\.copilot (/[^/]*\.json | /(hooks|agents|extensions|installed-plugins)(/.*)?)?
            | \.github/(hooks|copilot|agents|extensions)(/.*)? | \.github/(mcp|lsp)\.json
            | \.vscode (/(mcp|settings|tasks)\.json)?
            | code/user/(mcp|settings)\.json | [^/]*\.code-workspace""",
        settings=r"(\.copilot|\.github/copilot|\.vscode|code/user)/settings(\.local)?\.json",
        whole_hook=r"/\.(copilot|github)/hooks/sayso\.json",
        switches=r"disableAllHooks|disabledHooks|chat\.(useHooks|hookFilesLocations)",
        instructions=r"copilot-instructions\.md|\.github/instructions/.*",
        sign_ins=("/.copilot/config.json",),
    ),
    "cursor": AgentFiles(
        steering=r"\.cursor (/[^/]*\.json | /(hooks|agents|plugins)(/.*)?)?",
        settings=r"\.cursor/hooks\.json",
        instructions=r"\.cursorrules|\.cursor/rules/.*",
        sign_ins=("/cursor/auth.json", "/.cursor/auth.json"),
    ),
    "gemini": AgentFiles(
        steering=r"""\.gemini
            (/[^/]*\.json | /\.env | /(hooks|commands|extensions|policies|agents)(/.*)?)?""",
        settings=r"\.gemini/settings(\.local)?\.json",
        switches="hooksConfig",
        instructions=r"gemini(\.local|\.override)?\.md",
        sign_ins=("/.gemini/oauth_creds.json",),
    ),
    "opencode": AgentFiles(
        steering=r"""opencode\.jsonc? | opencode/plugins?(/.*)? | (\.|\.config/)opencode
            (/[^/]*\.jsonc? | /(plugin|tool|command|agent|node_module)s?(/.*)?)?""",
        whole_hook=r"opencode/plugins/sayso\.js",
        sign_ins=("/opencode/auth.json", "/opencode/mcp-auth.json"),
    ),
}


def _any_of(*patterns: str) -> str:
    return f"({'|'.join(filter(None, patterns))})"


_ALL = AGENT_FILES.values()
STEERING = _any_of(*(each.steering for each in _ALL))
SETTINGS = _any_of(*(each.settings for each in _ALL))
WHOLE_HOOKS = _any_of(*(each.whole_hook for each in _ALL))
SWITCHES = _any_of(*(each.switches for each in _ALL))
INSTRUCTIONS = _any_of(*(each.instructions for each in _ALL))
SIGN_INS = tuple(ending for each in _ALL for ending in each.sign_ins)
