"""From a query picture to an answer: plan, retrieve, verify and decide. `query.py` joins the stages."""
