"""YAML files that people edit too."""
