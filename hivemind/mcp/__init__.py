"""The Model Context Protocol over stdio: a server for Hivemind's tools, and a client for other programs' tools."""
