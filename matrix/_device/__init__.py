"""Where machine code runs. context.py is the way in."""
