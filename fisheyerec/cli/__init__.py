"""Arguments and messages. Each command imports its work when it runs."""
