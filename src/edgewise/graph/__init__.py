"""The typed, timed graph: its files, policy, splits and simulator."""
