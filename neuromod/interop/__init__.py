"""Working with users' own tools: Brian2 networks, Gymnasium environments and training loops."""
