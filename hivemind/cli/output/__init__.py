"""What the user sees: the readers of the event stream, Markdown, the status line and progress bars."""
