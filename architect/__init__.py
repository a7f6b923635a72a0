"""The Architect turns a goal into a DAG and decides what runs next."""
