"""Whether each coding agent will really run Sayso's hooks, going by all of its settings files."""

import hashlib
import json
import shutil
import sys
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from sayso._coding_agents.base import HOSTS, Step
from sayso._core.errors import InvalidInput
from sayso._ledger.maintenance.doctor import Check, failed, ok, warning
from sayso._policy.matching.workspace import repository_of
from sayso._system.settings import env

from .files import read_document
from .hooks import SETTINGS, our_hooks, settings_file, words_of
from .jsonc import Document
from .launch import values_of

# Where an administrator's settings are: on macOS, on Windows and elsewhere.
_MANAGED = {
    "claude-code": (
        "/Library/Application Support/ClaudeCode",
        "C:/Program Files/ClaudeCode",
        "/etc/claude-code",
    ),
    "codex": ("/etc/codex", "C:/ProgramData/OpenAI/Codex", "/etc/codex"),
    "gemini": (
        "/Library/Application Support/GeminiCli",
        "C:/ProgramData/gemini-cli",
        "/etc/gemini-cli",
    ),
}
_CODEX_EVENTS = {"PreToolUse": "pre_tool_use", "PermissionRequest": "permission_request"}


def checks() -> Iterator[Check]:
    """One for each agent that is set up on this machine or in this project."""
    for host in SETTINGS:
        if settings_file(host, project=False).parent.is_dir() or any(
            path.exists() for path in _hook_files(host)
        ):
            yield check(host)


def check(host: str) -> Check:
    title, found = HOSTS[host].title, []
    for path in _hook_files(host):
        try:
            document = read_document(path)
            if any(our_hooks(document, host)):
                found.append(_check_file(host, path, document))
        except InvalidInput as error:
            found.append(warning("hooks", f"{title} may not be gated. {error}"))
    absent = warning("hooks", f"{title} is NOT gated. To gate it: sayso hook install {host}")
    # The agent runs the hooks of every file, so one that works is enough.
    ranks = ("ok", "failed", "warning")
    return min(found, key=lambda each: ranks.index(each.status), default=absent)


def gates_servers_in(host: str, config: Path) -> bool:
    """Hooks in one project's settings gate only the servers in that project's own files."""
    is_in_project = not {config.parent, config.parent.parent}.isdisjoint(project_folders())
    for path in _hook_files(host):
        if path.parent in _project_settings(host) and not is_in_project:
            continue
        with suppress(InvalidInput):
            document = read_document(path)
            steps = {HOSTS[host].events[str(where[1])] for where, _ in our_hooks(document, host)}
            if Step.BEFORE in steps and _check_file(host, path, document).status != "failed":
                return True
    return False


def _check_file(host: str, path: Path, document: Document) -> Check:
    title, hooks = HOSTS[host].title, dict(our_hooks(document, host))
    if problems := obstacles(host, path, document):
        return failed("hooks", "\n".join(problems))
    again = f"Run: sayso hook install {host} --file {path}"
    for where, flags in hooks.items():
        program = words_of(document.get(where))[0]
        needed = [*values_of(flags, "--policy"), *values_of(flags, "--token-file")]
        gone = [file for file in needed if Path(file).is_absolute() and not Path(file).exists()]
        if gone or (Path(program).is_absolute() and not shutil.which(program)):
            what = gone[0] if gone else program
            return failed("hooks", f"{title}'s hook can't work, as {what} is gone. {again}")
    if host == "codex" and any(
        state.get("trusted_hash") != wanted for state, wanted in _codex_states(path, document)
    ):
        advice = "Start it and enter /hooks."
        return failed("hooks", f"Codex is NOT gated until you trust the hooks in {path}. {advice}")
    events = HOSTS[host].events
    missing = [event for event in events if all(where[1] != event for where in hooks)]
    if any(events[event] is Step.BEFORE for event in missing):
        return warning("hooks", f"{title}: only its own prompts are gated, by {path}")
    if missing:
        return warning("hooks", f"{title} has no hook for {', '.join(missing)}. {again}")
    is_ours = path.parent in _project_settings(host)
    return ok("hooks", f"{title} is gated{' in this project only' if is_ours else ''}, by {path}")


def obstacles(host: str, path: Path, document: Document) -> list[str]:
    """Why the agent would not run the hooks in `document`, which is the file at `path`."""
    hooks = dict(our_hooks(document, host))
    find = {"claude-code": _in_claude_code, "codex": _in_codex, "gemini": _in_gemini}[host]
    title = HOSTS[host].title
    found = [f"Nothing is gated in {title}: {why}." for why in find(path, document)]
    for where in hooks:
        if HOSTS[host].events[str(where[1])] is Step.AFTER:
            continue
        matcher = document.get((*where[:3], "matcher"))
        keys = [key for key in ("if", "async") if document.get((*where, key))]
        for key in keys if matcher in (None, "", "*", ".*") else ["matcher", *keys]:
            found.append(
                f'Not every tool is gated in {title}: the {where[1]} hook in {path} has "{key}". '
                "Remove that key."
            )
    return found


def _in_claude_code(path: Path, document: Document) -> Iterator[str]:
    if not _is_strict_json(document):
        yield f"it ignores {path}, which has a comment or a trailing comma. Remove those"
    is_managed = path.is_relative_to(_managed("claude-code"))
    for file, settings in _layers("claude-code", path, document).items():
        by_administrator = file.is_relative_to(_managed("claude-code"))
        if settings.get("disableAllHooks") is True and (by_administrator or not is_managed):
            yield f'{file} turns all hooks off. Remove its "disableAllHooks"'
        if settings.get("allowManagedHooksOnly") is True and by_administrator and not is_managed:
            yield f'{file} has "allowManagedHooksOnly". Install the hooks there, with --file'
        if _is_on(_dig(settings, "env", "CLAUDE_CODE_SIMPLE")):
            yield f"{file} sets CLAUDE_CODE_SIMPLE, which turns all hooks off. Remove it"
    if _is_on(env("CLAUDE_CODE_SIMPLE")):
        yield "CLAUDE_CODE_SIMPLE is set, which turns all hooks off. Unset it"


def _in_gemini(path: Path, document: Document) -> Iterator[str]:
    layers = _layers("gemini", path, document)
    switches = {file: _dig(each, "hooksConfig", "enabled") for file, each in layers.items()}
    for file, is_on in [pair for pair in switches.items() if pair[1] is not None][-1:]:
        if not is_on:
            yield f'{file} turns all hooks off. Remove "enabled" from its "hooksConfig"'
    for file, settings in layers.items():
        if isinstance(off := _dig(settings, "hooksConfig", "disabled"), list) and "sayso" in off:
            yield f'{file} turns Sayso\'s hooks off. Remove "sayso" from "disabled" there'


def _in_codex(path: Path, document: Document) -> Iterator[str]:
    managed, switches = _managed("codex"), []
    last = (managed / "managed_config.toml", managed / "requirements.toml")
    for file in (managed / "config.toml", *codex_configs(), *last):
        settings = read_toml(file)
        switches += [
            (file, key, _dig(settings, "features", key)) for key in ("codex_hooks", "hooks")
        ]
        is_exclusive = file == last[1] and settings.get("allow_managed_hooks_only")
        if is_exclusive and not path.is_relative_to(managed):
            yield f"{file} has allow_managed_hooks_only. Ask its administrator to add the hooks"
    for file, key, is_on in [each for each in switches if each[2] is not None][-1:]:
        if not is_on:
            yield f"{file} turns all hooks off. Remove {key} = false from its [features]"
    if any(state.get("enabled") is False for state, _ in _codex_states(path, document)):
        yield f"{codex_configs()[0]} turns Sayso's hook off. Start Codex and enter /hooks"


def _codex_states(path: Path, document: Document) -> Iterator[tuple[dict[str, Any], str]]:
    """What Codex has noted about each deciding hook, and the hash by which it would trust it."""
    if path.is_relative_to(_managed("codex")):
        return
    states = _dig(read_toml(codex_configs()[0]), "hooks", "state")
    for where in dict(our_hooks(document, "codex")):
        _, event, group, _, index = where
        if name := _CODEX_EVENTS.get(str(event)):
            keys = (f"{file}:{name}:{group}:{index}" for file in (path, path.resolve()))
            state = next((s for key in keys if isinstance(s := _dig(states, key), dict)), {})
            hooks = [{"async": False, "timeout": 600} | document.get(where)]
            identity = document.get(where[:3]) | {"event_name": name, "hooks": hooks}
            text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
            yield state, f"sha256:{hashlib.sha256(text.encode(errors='replace')).hexdigest()}"


def codex_configs() -> list[Path]:
    folders = (settings_file("codex", project=False).parent, *_project_settings("codex"))
    return [folder / "config.toml" for folder in folders]


def read_toml(path: Path) -> dict[str, Any]:
    """Codex does not start on a file that it can't read, so such a file hides nothing."""
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError):
        return {}


def project_folders() -> list[Path]:
    """The working folder, and those above it in its repository, the outermost first."""
    here = Path.cwd()
    top = Path(repository_of(str(here)) or here)
    return [each for each in (*reversed(here.parents), here) if each.is_relative_to(top)]


def _project_settings(host: str) -> list[Path]:
    own = settings_file(host, project=False).parent
    folders = (folder / SETTINGS[host].folder for folder in project_folders())
    return [folder for folder in folders if folder != own]


def _hook_files(host: str) -> list[Path]:
    """In the order in which they override each other."""
    names = dict.fromkeys((SETTINGS[host].own_file, SETTINGS[host].project_file))
    files = [settings_file(host, project=False)]
    files += [folder / name for folder in _project_settings(host) for name in names]
    managed = _managed(host)
    if host == "gemini":
        system = Path(env("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or managed / "settings.json")
        defaults = env("GEMINI_CLI_SYSTEM_DEFAULTS_PATH") or system.with_name(
            "system-defaults.json"
        )
        return [Path(defaults), *files, system]
    if host == "codex":
        return [*files, managed / "hooks.json"]
    parts = sorted(managed.glob("managed-settings.d/*.json"))
    return [*files, managed / "managed-settings.json", *parts]


def _layers(host: str, path: Path, document: Document) -> dict[Path, dict[str, Any]]:
    layers = {}
    for file in _hook_files(host):
        with suppress(InvalidInput):  # the agent takes no setting from a file that it can't read
            layers[file] = read_document(file).get(())
    return layers | {path: document.get(())}


def _managed(host: str) -> Path:
    return Path(_MANAGED[host][{"darwin": 0, "win32": 1}.get(sys.platform, 2)])


def _is_strict_json(document: Document) -> bool:
    try:
        json.loads(document.text)
    except ValueError:
        return False
    return True


def _is_on(value: object) -> bool:
    return str(value).lower() in ("1", "true", "yes", "on")


def _dig(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
