# What an application needs to build outside the checkout, and the firmware as files.

header = files('../host/include/keyway.h')
install_headers(header)

# The servers link the static library instead. Raise soversion when a program that was built with
# the old keyway.h would break, as it does when a structure that it allocates gains a field.
exports = custom_target(
    input: header,
    output: 'keyway.map',
    command: [python, files('exports.py'), '@INPUT@'],
    capture: true,
)
shared_library(
    'keyway',
    link_whole: libkeyway,
    link_args: [bind_now, '-Wl,-z,relro', '-Wl,--version-script,' + exports.full_path()],
    link_depends: exports,
    version: meson.project_version(),
    soversion: '0',
    install: true,
)
import('pkgconfig').generate(
    name: 'keyway',
    description: 'Serves requests under leases on their keys',
    libraries: ['-L${libdir}', '-lkeyway', bind_now, '-Wl,-rpath,${libdir}'],
)

firmware_programs = {'memcached': memcached_programs}
foreach name : ['openflow', 'rocksdb', 'search', 'spin']
    firmware_programs += {name: files('../host/apps' / name / name + '.kw')}
endforeach
foreach name, programs : firmware_programs
    custom_target(
        output: name + '.kwfw',
        input: programs,
        command: compile_firmware,
        install: true,
        install_dir: get_option('datadir') / 'keyway',
    )
    install_data(programs, install_dir: get_option('datadir') / 'keyway')
endforeach
