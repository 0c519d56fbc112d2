"""The web console for support staff: pages over the service, with no policy of their own."""
