"""The solve rate of Quartet beside three baselines, on one model server."""
