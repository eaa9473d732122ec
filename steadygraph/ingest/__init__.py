"""From uploaded files to tables, to the roles of their columns, to a graph."""
