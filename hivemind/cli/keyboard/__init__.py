"""What the user types: keys, the line editor, its history and its suggestions."""
