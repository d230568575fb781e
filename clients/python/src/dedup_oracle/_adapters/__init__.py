"""What the adapters for MemOS, agent-memory-server and mem0 share."""
