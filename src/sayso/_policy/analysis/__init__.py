"""Tools for a policy's author: explain a ruling, replay past calls, and suggest rules.

They only read. None of them changes a policy or decides a call.
"""
