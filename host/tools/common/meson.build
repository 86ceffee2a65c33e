# What keyway-lab and keyway-load share.
tool_support = declare_dependency(
    link_with: static_library(
        'tool_support',
        files('arguments.c', 'histogram.c'),
        include_directories: private_headers,
        dependencies: [keyway, meson.get_compiler('c').find_library('m')],
    ),
    include_directories: private_headers,
)
