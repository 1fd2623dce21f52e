"""The life of a call: `propose.py`, `decide.py`, then `claim.py`. `service.py` has the rest."""
