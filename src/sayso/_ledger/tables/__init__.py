"""The SQL of each feature. Every function takes a transaction, and runs on both databases.

A row keeps its record as JSON, and its other columns exist only to be searched. A query that lists
or finds calls takes a `Viewer`, and `sql.Where.visible_to` is the one place that applies it.
"""
