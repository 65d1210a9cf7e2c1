"""Whether a result may go unread, or be shown."""
