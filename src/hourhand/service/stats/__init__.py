"""Figures over a range of dates, counted from the ledger and from subscriptions' history."""
