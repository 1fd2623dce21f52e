"""Reading a shell command line without running it.

Start at `reader.read_script`, which returns the records in `script.py`. This package knows the
shell's syntax, and nothing about other programs or the file system. It must never guess: where
bash and zsh could run something other than what it read, it says so in `Script.unread`.
`powershell.py` does the same for a small part of PowerShell.
"""
