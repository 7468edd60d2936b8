"""The worker protocol, with no I/O, no thread and no clock of its own. `engine.Engine` is the way in."""
