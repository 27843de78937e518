"""The commands that work on tables and models, here or against a server."""

from service.commands.arguments import add_commands

__all__ = ["add_commands"]
