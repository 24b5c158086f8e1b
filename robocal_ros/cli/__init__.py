"""The `robocal` command. Modules here import heavy libraries inside their commands, so help is immediate."""
