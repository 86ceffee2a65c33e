executable(
    'saboteur',
    files('bad_doorbells.c', 'planted.c', 'saboteur.c'),
    include_directories: private_headers,
    link_with: memcached_app,
    dependencies: [keyway, abi],
)
