"""The web UI and the HTTP API. `daaf.app.server.serve` starts both."""
