"""A remote server's entry in a client's file, in the words of each client."""

import json
from typing import Any, NamedTuple, Self

from sayso._coding_agents.jsonc import Document, Where
from sayso._system.settings import env

from .launch import values_of

_URL_KEYS = ("httpUrl", "url", "serverUrl")  # Gemini CLI prefers the first to the second
_HEADERS_KEYS = ("headers", "http_headers")
_HELPER_KEYS = ("headersHelper", "http_headers_helper")
_TYPES = (None, "http", "streamable-http", "streamableHttp", "sse")
# A client may refuse these keys beside a command, so they are kept in a variable until uninstall.
_SET_ASIDE = (
    *("oauth", "auth", "oauth_resource", "authProviderType"),
    *("bearer_token_env_var", "env_http_headers"),
)
_URL, _HELPER, _HEADER, _ORIGINAL = "MCP_URL", "MCP_HELPER", "MCP_HEADER_", "MCP_ORIGINAL"


class Remote(NamedTuple):
    """What an entry says about a remote server, whichever client it is for."""

    url: str
    has_credentials: bool  # of its own, in headers
    oauth: dict[str, Any] | None  # the client's settings for signing in

    @classmethod
    def of(cls, entry: dict[str, Any]) -> Self:
        url = _first(entry, _URL_KEYS)
        credentials = (*_HEADERS_KEYS, *_HELPER_KEYS, "bearer_token_env_var", "env_http_headers")
        return cls(url, any(map(entry.get, credentials)), _oauth_settings(entry))


def obstacle(entry: dict[str, Any]) -> str | None:
    """Why the gateway can't stand in for the client, if it can't."""
    headers = [entry.get(key) or {} for key in (*_HEADERS_KEYS, "env_http_headers")]
    helper = _first(entry, _HELPER_KEYS) or ""
    if not all(isinstance(each, dict) for each in headers) or not are_text(
        _first(entry, _URL_KEYS), *(value for each in headers for value in each.values())
    ):
        return 'it needs a "command", or a "url" with "headers" that are texts'
    if not are_text(helper, entry.get("bearer_token_env_var", "")):
        return "its headers helper and the name of its token's variable must be texts"
    if not isinstance(entry.get("env"), dict | None):
        return '"env" must be an object'
    if entry.get("type") not in _TYPES:
        return f"the gateway speaks stdio, Streamable HTTP and SSE, not {entry['type']}"
    if entry.get("authProviderType", "dynamic_discovery") != "dynamic_discovery":
        return "Gemini CLI signs in to it with Google credentials, which the gateway does not have"
    if "${" in helper:
        return 'the client would fill in the "${" in its headers helper. Move that into a script'
    return None


def move_to_gateway(document: Document, where: Where) -> list[str]:
    """Move the entry's settings into its environment, and return the flags that read them.

    There, a credential stays out of `ps`, and the client still fills in its own placeholders.
    """
    entry = document.get(where)
    url_key, headers_key, helper_key = (
        next(filter(entry.get, keys), None) for keys in (_URL_KEYS, _HEADERS_KEYS, _HELPER_KEYS)
    )
    flags, variables = ["--upstream-env", _URL], {_URL: entry[url_key]}
    for number, (header, value) in enumerate(entry.get(headers_key, {}).items(), 1):
        flags += ["--header-env", f"{header}={_HEADER}{number}"]
        variables[f"{_HEADER}{number}"] = value
    if helper_key:
        flags += ["--headers-helper-env", _HELPER]
        variables[_HELPER] = entry[helper_key]
    if entry.get("type") == "sse" and url_key != "httpUrl":
        flags.append("--sse")
    flags += _pass_on_variables(document, where)

    renamed = {"url": url_key, "headers": headers_key, "headersHelper": helper_key}
    moved = [key for key in (*_URL_KEYS, *_HEADERS_KEYS, *_SET_ASIDE) if key in entry]
    original = {
        "names": {usual: key for usual, key in renamed.items() if key not in (usual, None)},
        "keys": {key: entry[key] for key in moved if key not in renamed.values()},
    }
    if entry.get("type") not in (None, "http"):
        original["keys"]["type"] = entry["type"]
    if any(original.values()):
        # Without a plain $, the client finds no placeholder to fill in.
        variables[_ORIGINAL] = json.dumps(original).replace("$", r"\u0024")
    if folder := env("XDG_DATA_HOME"):  # the sign-ins are there, and clients don't pass it on
        variables["XDG_DATA_HOME"] = folder

    for name, value in variables.items():
        document.set((*where, "env", name), value)
    if "type" in entry:
        document.set((*where, "type"), "stdio")
    for key in filter(None, (*moved, helper_key)):
        document.remove((*where, key))
    return flags


def restored(entry: dict[str, Any], flags: list[str]) -> dict[str, Any] | None:
    """The entry as it was before the gateway. None if the flags name no remote server."""
    variables = dict(entry.get("env") or {})

    def take(name: str) -> Any:
        return variables.pop(name, f"${{{name}}}")

    def value(flag: str) -> Any:
        given = [*values_of(flags, flag), *map(take, values_of(flags, f"{flag}-env"))]
        return given[0] if given else None

    if not (url := value("--upstream")):
        return None
    original = _parsed(variables.pop(_ORIGINAL, ""))
    names, keys = original.get("names", {}), original.get("keys", {})
    pairs = (each.partition(":") for each in values_of(flags, "--header"))
    headers = {header: text.strip() for header, _, text in pairs}
    for header, _, variable in (each.partition("=") for each in values_of(flags, "--header-env")):
        if header not in keys.get("env_http_headers", ()):
            headers[header] = take(variable)
    settings = {"url": url, "headers": headers, "headersHelper": value("--headers-helper")}
    variables.pop("XDG_DATA_HOME", None)
    kept = {key: entry[key] for key in entry if key not in ("command", "args", "env", "env_vars")}
    return (
        kept
        | ({"type": "sse" if "--sse" in flags else "http"} if "type" in entry else {})
        | {names.get(usual, usual): given for usual, given in settings.items() if given}
        | ({"env": variables} if variables else {})
        | dict(keys)
    )


def are_text(*values: Any) -> bool:
    return all(isinstance(value, str) for value in values)


def _pass_on_variables(document: Document, where: Where) -> list[str]:
    """Codex takes headers from its own environment, and passes on only what `env_vars` names."""
    entry, flags, variables = document.get(where), [], []
    for header, variable in (entry.get("env_http_headers") or {}).items():
        flags += ["--header-env", f"{header}={variable}"]
        variables.append(variable)
    if variable := entry.get("bearer_token_env_var"):
        flags += ["--bearer-env", variable]
        variables.append(variable)
    if variables:
        document.set((*where, "env_vars"), variables)
    return flags


def _oauth_settings(entry: dict[str, Any]) -> dict[str, Any] | None:
    given = entry.get("oauth", entry.get("auth"))
    if not isinstance(given, dict) or given.get("enabled") is False:
        given = {}
    if not (given or entry.get("scopes") or entry.get("oauth_resource")):
        return None
    port = _first(given, ("callbackPort", "callback_port"))
    scopes = given.get("scopes") or entry.get("scopes")
    return {
        "client_id": _first(given, ("clientId", "client_id", "CLIENT_ID")),
        "client_secret": _first(given, ("clientSecret", "client_secret", "CLIENT_SECRET")),
        "issuer": given.get("issuer"),
        "redirect_uri": given.get("redirectUri") or (port and f"http://localhost:{port}/callback"),
        "scopes": scopes.split() if isinstance(scopes, str) else scopes,
        "resource": entry.get("oauth_resource"),
    }


def _first(entry: dict[str, Any], keys: tuple[str, ...]) -> Any:
    return next(filter(None, map(entry.get, keys)), None)


def _parsed(text: Any) -> dict[str, Any]:
    try:
        return dict(json.loads(text))
    except (TypeError, ValueError):
        return {}
