"""The servers that the tests run, all on loopback."""
