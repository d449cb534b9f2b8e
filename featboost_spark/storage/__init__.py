"""Files and folders, on the local disk or on any file system that Hadoop reaches."""

from featboost_spark.storage.location import FileInfo, Location

__all__ = ["FileInfo", "Location"]
