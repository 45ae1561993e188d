"""Files between this computer and a pane's host: transfers, attachments and editing."""
