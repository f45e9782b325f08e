"""Images, video and lens files."""
