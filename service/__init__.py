"""The HTTP service around `core`."""

VERSION = "0.1.0"
