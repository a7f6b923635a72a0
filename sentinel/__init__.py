"""The Sentinel starts, watches and audits the other processes."""
