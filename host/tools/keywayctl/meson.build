selftest_sources = files('echo.c', 'report.c', 'selftest.c')

executable(
    'keywayctl',
    'control_client.c',
    'doctor.c',
    'dump.c',
    'histogram.c',
    'main.c',
    'overview.c',
    'screen.c',
    'set.c',
    'stats.c',
    'stats_json.c',
    'table.c',
    'top.c',
    'upgrade.c',
    selftest_sources,
    c_args: '-DKEYWAY_VERSION="@0@"'.format(meson.project_version()),
    include_directories: private_headers,
    dependencies: [keyway, abi],
    install: true,
)
