"""The stored truth: records, features and state. Nothing above this package touches the store."""
