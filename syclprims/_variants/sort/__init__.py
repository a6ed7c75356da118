"""The stable radix sort that groups indices."""
