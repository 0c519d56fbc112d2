"""Typed steps over the stores, and the formats that records are stored in."""
