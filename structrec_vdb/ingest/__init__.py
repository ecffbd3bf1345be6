"""Changing the collection. An ingest prepares pictures, reconciles each with the records, and applies the result."""
