"""What an operator runs against a deployed stack: its checks, and redriving dead letters."""
