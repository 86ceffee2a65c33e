if dpdk.found()
    executable(
        'scheduler-cycles',
        files('event_sw.c', 'keyway.c', 'main.c'),
        include_directories: [private_headers, '../../../host/workload'],
        link_with: libkeyway,
        dependencies: [abi, dpdk],
    )
endif
