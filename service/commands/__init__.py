"""The commands that work on tables and models, here or against a server."""

import argparse


def add_commands(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    """Each sets `run`, which takes the parsed arguments."""
