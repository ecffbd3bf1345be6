"""How stored pictures are related, and which of them to keep."""
