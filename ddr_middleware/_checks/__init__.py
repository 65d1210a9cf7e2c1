"""Whether a result may go unread, or be shown: stated, plain, remembered or checked."""
