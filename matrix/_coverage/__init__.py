"""Which lines and branches of the device source ran, and what each line cost."""
