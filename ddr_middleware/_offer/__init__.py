"""What the model is sent: our tools, and the history."""
