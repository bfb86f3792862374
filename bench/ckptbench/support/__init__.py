"""What any layer may use: units, files, masking, progress and errors."""
