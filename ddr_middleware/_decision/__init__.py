"""What comes of a `Round`: an answer, calls, or the reason why the model is called."""
