openflow_firmware = custom_target(
    input: 'openflow.kw',
    output: 'openflow_firmware.c',
    command: compile_firmware + ['--c-array', 'openflow_firmware'],
)

executable(
    'keyway-openflow',
    files(
        'frame.c',
        'handle.c',
        'hosts.c',
        'learning.c',
        'log.c',
        'main.c',
        'parse.c',
        'send.c',
        'switches.c',
    ),
    openflow_firmware,
    c_args: '-DKEYWAY_VERSION="@0@"'.format(meson.project_version()),
    dependencies: keyway,
    install: true,
)
