"""The embedded store: one Qdrant Edge shard for each collection, in one folder that any number of processes share.

Edge allows one opener. The process that has the shards open is the *holder*, and it serves the others.
"""
