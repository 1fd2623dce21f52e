"""The kinds of channel, one module each. `config._KINDS` lists those that settings can name."""
