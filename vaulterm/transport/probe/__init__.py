"""The probe: a read-only sh on each machine, which tells what runs in each pane's shell."""
