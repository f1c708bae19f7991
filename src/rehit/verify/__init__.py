"""Does the model still know its instructions? Asks the same questions with and without rehit's changes."""
