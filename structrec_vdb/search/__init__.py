"""From a query picture to an answer."""
