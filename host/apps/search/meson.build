search_firmware = custom_target(
    input: 'search.kw',
    output: 'search_firmware.c',
    command: compile_firmware + ['--c-array', 'search_firmware'],
)

executable(
    'keyway-search',
    files(
        'budget.c',
        'command.c',
        'document.c',
        'folder.c',
        'index.c',
        'main.c',
        'name.c',
        'protocol.c',
        'query.c',
        'table.c',
        'update.c',
        'words.c',
    ),
    search_firmware,
    c_args: '-DKEYWAY_VERSION="@0@"'.format(meson.project_version()),
    dependencies: [
        keyway,
        compiler.find_library('m'),
        dependency('libutf8proc'),
        dependency('libxxhash'),
    ],
    install: true,
)
