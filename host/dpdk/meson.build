# make writes the system's version of DPDK here, or the stamp of an unpacked one, or nothing.
fs = import('fs')
dpdk_found = fs.is_file(generated / 'dpdk-found') ? fs.read(generated / 'dpdk-found').strip() : ''
plugin_args = ['-DALLOW_EXPERIMENTAL_API']
if dpdk_found.startswith('/')
    unpacked = fs.parent(dpdk_found)
    plugin_args += '-DXDP_PROGRAMS="@0@"'.format(unpacked / 'lib/bpf')
    dpdk = declare_dependency(
        compile_args: ['-isystem', unpacked / 'include', '-include', 'rte_config.h']
        + (host_machine.cpu_family() == 'x86_64' ? ['-march=corei7'] : []),
        link_args: fs.read(unpacked / 'link-flags').split(),
        dependencies: dependency('threads'),
    )
elif dpdk_found != ''
    dpdk = dependency('libdpdk', version: '>=22.11', include_type: 'system', required: false)
else
    dpdk = dependency('', required: false)
endif

library_sources += files('loader.c')
library_dependencies += dependency('dl')
if dpdk.found()
    shared_module(
        'keyway-dpdk',
        files('../base/error.c', '../net/arp.c', 'eal.c', 'ethdev.c', 'gate.c', 'port.c'),
        c_args: plugin_args,
        gnu_symbol_visibility: 'hidden',
        link_args: '-Wl,--exclude-libs,ALL',
        include_directories: private_headers,
        dependencies: [abi, dpdk],
        install: true,
    )
endif
