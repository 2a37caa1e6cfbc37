"""Errors, atomic files, the stream and samples."""
