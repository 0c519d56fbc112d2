"""The real dispatch code on a virtual clock."""
