"""`sp.profile`: where the time goes, by source line."""
