"""A target has `seeds`, and a `check` of one input that gives one of its `outcomes` or raises."""

from tests.fuzz.chats import Chats
from tests.fuzz.configs import McpEntries, OwnRules
from tests.fuzz.exports import Exports
from tests.fuzz.forms import Forms, Numbers
from tests.fuzz.gateway import McpClients, McpServers
from tests.fuzz.hooks import Hooks
from tests.fuzz.powershell import PowerShellLines
from tests.fuzz.texts import Commands, Settings

TARGETS = {
    "chats": Chats,
    "mcp-clients": McpClients,
    "mcp-servers": McpServers,
    "hooks": Hooks,
    "exports": Exports,
    "settings": Settings,
    "commands": Commands,
    "powershell": PowerShellLines,
    "forms": Forms,
    "numbers": Numbers,
    "mcp-entries": McpEntries,
    "own-rules": OwnRules,
}
