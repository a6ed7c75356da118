"""Names source lines by the comments that end them."""

import linecache


def mark_of(place):
    """What follows the last `#` on a `(file, line)`, or on anything with those attributes."""
    text = linecache.getline(place.file, place.line)
    return text.rpartition("# ")[2].strip() if "# " in text else None


def marks_of(places):
    return [*map(mark_of, places)]
