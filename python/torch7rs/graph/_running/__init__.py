"""Running a graph: node by node, or through the engine's plan."""
