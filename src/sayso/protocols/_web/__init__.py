"""The HTTP side: the chat endpoint in `server.py`, and the browser module's in `browser.py`."""
