keyway_firmware = custom_target(
    output: 'keyway-firmware',
    input: [
        generated / 'gen/kw_abi.py',
        'kwfw/__init__.py',
        'kwfw/cli.py',
        'kwfw/explain.py',
        'kwfw/fields.py',
        'kwfw/image.py',
        'kwfw/program.py',
        'kwfw/source.py',
        'kwfw/values.py',
    ],
    command: [python, files('bundle.py'), '@OUTPUT@', '@INPUT@'],
    install: true,
    install_dir: get_option('bindir'),
    install_mode: 'rwxr-xr-x',
)
compile_firmware = [python, keyway_firmware, 'compile', '@INPUT@', '-o', '@OUTPUT@']

memcached_programs = files('memcached_text.kw', 'memcached_binary.kw')
memcached_firmware = custom_target(
    output: 'memcached_firmware.c',
    input: memcached_programs,
    command: compile_firmware + ['--c-array', 'memcached_firmware'],
)
