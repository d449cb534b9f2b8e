"""report.html: one offline page, rendered from a run's metrics and a little evidence."""
