"""The policy file: parsing it, noticing when it changes, and the starter policy.

Start at `source.PolicySource`. A file that can't be read is an error, and never an empty policy.
"""
