"""The portable engine: pyte, mended."""
