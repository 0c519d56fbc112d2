"""What is served over HTTP: the API, the console and the recipient's page."""
