# In the fuzzers' build, applications link with this in libkeyway's place. Other builds only
# describe it, for the linter.
libkeyway_fuzz = static_library(
    'keyway_fuzz',
    files(
        '../base/buffer.c',
        '../base/error.c',
        '../net/crc32c.c',
        '../runtime/config.c',
        '../runtime/cpus.c',
        '../runtime/flags.c',
        '../runtime/request.c',
        '../runtime/transaction.c',
        '../sched/policy.c',
        'driver.c',
        'stand_in.c',
    ),
    include_directories: private_headers,
    dependencies: abi,
    build_by_default: false,
)

if get_option('libfuzzer') != ''
    keyway = declare_dependency(
        link_with: libkeyway_fuzz,
        include_directories: public_headers,
        link_args: [get_option('libfuzzer'), '-lstdc++', '-lm'],
    )
endif
