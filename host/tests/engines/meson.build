foreach name : ['compaction_test', 'print_cpu_quota']
    executable(name, name + '.c', include_directories: private_headers, dependencies: [abi, keyway])
endforeach
