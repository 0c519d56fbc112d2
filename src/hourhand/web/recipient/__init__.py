"""The page behind the link in a mail. It needs no web framework."""
