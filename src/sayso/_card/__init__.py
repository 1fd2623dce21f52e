"""The card on which a person sees, edits and decides a request.

The inbox, `<sayso-inbox>` and a chat's cards all use it. The server renders the card and reads what
is typed into it, so that no number passes through JavaScript. `fields.py` turns a schema into a
form, `answers.py` reads that form, and `static/card.js` drives the card in the browser.
"""
