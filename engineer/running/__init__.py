"""Runs a repository's commands: worktrees, the sandbox, environments and test reports."""
