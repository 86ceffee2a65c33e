load_sources = files(
    'datagrams.c',
    'dpdk_wire.c',
    'generator.c',
    'items.c',
    'main.c',
    'options.c',
    'protocol.c',
    'reassembly.c',
    'report.c',
    'run.c',
    'schedule.c',
    'socket_wire.c',
    'tally.c',
    'tcp.c',
)
load_dependencies = [keyway, tool_support, workload, meson.get_compiler('c').find_library('m')]

executable(
    'keyway-load',
    load_sources,
    dependencies: load_dependencies,
    install: true,
)
