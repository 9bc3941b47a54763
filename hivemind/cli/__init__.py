"""Arguments, the terminal and set-up: the only code that prints or asks."""
