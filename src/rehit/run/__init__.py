"""`rehit run`: one command, through a proxy of its own."""
