"""Users' files. A format gives a sheet of cells, and the sheet's layout turns it into examples."""
