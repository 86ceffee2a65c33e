executable(
    'rocksdb-client',
    'rocksdb_client.c',
    include_directories: [private_headers, '../workload'],
    dependencies: meson.get_compiler('c').find_library('m'),
)

subdir('cache')
subdir('worker')
subdir('scheduler')
