executable(
    'keyway-lab',
    files(
        'arrivals.c',
        'csv.c',
        'epochs.c',
        'main.c',
        'options.c',
        'output.c',
        'protocol.c',
        'rtl_card.cpp',
        'run.c',
        'search.c',
        'soft_card.c',
        'workers.c',
    ),
    dependencies: [keyway, sim_card, tool_support, workload, meson.get_compiler('c').find_library('m')],
    install: true,
)
