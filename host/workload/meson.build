built_in_workloads = []
foreach name : [
    'exp10',
    'exp25',
    'exp1',
    'bimodal',
    'half-long',
    'zipf-5w',
    'zipf-50w',
    'three-hot',
    'one-hot',
    'bursty',
    'write-hot',
]
    built_in_workloads += files(meson.project_source_root() / 'workloads' / name + '.workload')
endforeach

libworkload = static_library(
    'workload',
    files(
        'csv.c',
        'lines.c',
        'spec.c',
        'synthetic.c',
        'trace.c',
        'trace_layout.c',
        'trace_rows.c',
        'unpacker.c',
        'words.c',
        'workload.c',
        'zipf.c',
    ),
    custom_target(
        output: 'built_in.c',
        input: built_in_workloads,
        command: [python, files('embed.py'), '@OUTPUT@', '@INPUT@'],
    ),
    include_directories: private_headers,
    dependencies: [
        abi,
        keyway,
        dependency('libxxhash').partial_dependency(compile_args: true),
        dependency('libzstd'),
        dependency('zlib'),
        meson.get_compiler('c').find_library('m'),
    ],
)
# Its users include "workload/workload.h".
workload = declare_dependency(
    link_with: libworkload,
    include_directories: private_headers,
    dependencies: abi,
)

executable('workload_dump', 'tests/dump.c', dependencies: workload)
