"""The store: each teacher's k likeliest classes for every training token, in HDF5 shards."""
