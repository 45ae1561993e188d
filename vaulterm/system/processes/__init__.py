"""This computer's processes: from /proc where there is one, else through psutil."""
