public_headers = include_directories('include')
private_headers = include_directories('.', 'include')

library_sources = files('base/buffer.c', 'base/bundle.c', 'base/error.c')
library_dependencies = [abi, dependency('threads')]
subdir('dpdk')
subdir('net')
subdir('devices')
subdir('sched')
subdir('runtime')

libkeyway = static_library(
    'keyway',
    library_sources,
    c_args: request_path_args,
    include_directories: private_headers,
    dependencies: library_dependencies,
)
# The lazy binder uses thread-locals, so a preemptible region must never enter it.
bind_now = '-Wl,-z,now'
# Applications see the public header and nothing else.
keyway = declare_dependency(
    link_with: libkeyway,
    include_directories: public_headers,
    link_args: bind_now,
)
subdir('fuzz')

subdir('apps/memcached')
subdir('apps/openflow')
subdir('apps/rocksdb')
subdir('apps/search')
subdir('apps/spin')
subdir('workload')
subdir('tools/common')
subdir('tools/explain')
subdir('tools/keywayctl')
subdir('tools/load')
subdir('bench')
subdir('tests')
