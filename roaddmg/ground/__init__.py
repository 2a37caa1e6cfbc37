"""Street photos and video: frames, features and tracks."""
