memcached_store = static_library(
    'memcached_store',
    files(
        'store/heap.c',
        'store/index.c',
        'store/pages.c',
        'store/queue.c',
        'store/reclaim.c',
        'store/rent.c',
        'store/store.c',
    ),
    c_args: request_path_args,
    dependencies: [
        dependency('libxxhash').partial_dependency(compile_args: true),
        dependency('threads'),
    ],
)

memcached_app = static_library(
    'memcached_app',
    files(
        'app.c',
        'base64.c',
        'binary_frame.c',
        'binary_reply.c',
        'command.c',
        'dump.c',
        'meta_line.c',
        'meta_reply.c',
        'options.c',
        'protocol.c',
        'room.c',
        'stats.c',
        'text_frame.c',
        'text_line.c',
        'text_reply.c',
    ),
    memcached_firmware,
    c_args: ['-DKEYWAY_VERSION="@0@"'.format(meson.project_version()), request_path_args],
    link_with: memcached_store,
    include_directories: public_headers,
)

executable(
    'keyway-memcached',
    'main.c',
    link_with: memcached_app,
    link_args: whole_program_args,
    dependencies: keyway,
    install: true,
)
