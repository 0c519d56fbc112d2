"""Whether mail is flowing, the figures beside that, and the switches that stop it."""
