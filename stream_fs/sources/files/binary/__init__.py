"""Parquet, workbooks, zip archives, and the files of SPSS, Stata and SAS."""
