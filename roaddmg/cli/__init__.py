"""The commands: options, one library call, output."""
