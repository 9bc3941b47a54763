"""The conversations of `hm -i` and `hmc`, and their commands."""
