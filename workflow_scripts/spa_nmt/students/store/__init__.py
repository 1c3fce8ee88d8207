"""Teachers' top-k predictions in HDF5."""
