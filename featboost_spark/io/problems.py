"""Why a record could not be read."""

FIELD_COUNT = "wrong number of fields"
QUOTES = "unbalanced quotes"
ENCODING = "bytes outside the file's encoding"
NOT_JSON = "not a JSON object"
NO_TEXT_FIELD = "no text field"
NOT_TEXT = "not a text file"
UNREADABLE_FILE = "file cannot be read"
