"""Where things run: this computer and SSH hosts, behind one interface."""
