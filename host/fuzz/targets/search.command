host/apps/search/keyway-search -U 7700 --memory 1 --max-document 1
