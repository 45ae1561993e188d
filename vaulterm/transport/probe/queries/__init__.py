"""Questions that features put to the probe on demand, outside its scans."""
