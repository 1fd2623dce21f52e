"""The commands, in one module for each noun. A command's flags are declared above its function."""
