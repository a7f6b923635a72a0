"""`quartet chat`: a conversation in the client, so that talking never waits for work."""
