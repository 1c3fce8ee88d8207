"""One module for each file format. `spa_nmt.documents.registry` lists them."""
