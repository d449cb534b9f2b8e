"""Everything that touches Spark: the session, distributed blocks, stages and DataFrames."""
