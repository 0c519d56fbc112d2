"""The HTTP API: transport and shapes only. Every rule is in `hourhand.service`."""
