subdir('device')
subdir('engines')
subdir('preempt')
subdir('rocksdb')
subdir('runtime')
subdir('soak')

executable(
    'memcached-store-test',
    files('memcached_store_test.c'),
    include_directories: private_headers,
    link_with: memcached_store,
    dependencies: dependency('threads'),
)
subdir('vfio')
subdir('soft')
