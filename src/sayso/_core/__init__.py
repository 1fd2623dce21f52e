"""The rules of a call's life. Pure: state, a command and the time in; state and events out."""
