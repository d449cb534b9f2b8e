"""Files, tables and DataFrames as distributed tables of documents."""
