"""How often Needs you is right about real programs: python -m benchmarks.waiting"""
