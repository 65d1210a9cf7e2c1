"""What a feature may do, and how that reaches the model, the stream and the logs."""
