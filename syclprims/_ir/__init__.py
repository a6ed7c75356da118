"""What planning works on: dtypes, loop nests, expressions, problems and plans."""
