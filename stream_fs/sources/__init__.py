"""Files, frames and messages become tables of raw values."""
