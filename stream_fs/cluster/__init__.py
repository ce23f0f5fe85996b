"""One selection over records that are kept in shards: a topic's partitions, or many files.

Only `workers.py` knows of Ray, and it imports it no earlier than it connects.
"""
