probe_firmware = custom_target(
    output: 'probe_firmware.c',
    input: 'probe.kw',
    command: compile_firmware + ['--c-array', 'probe_firmware'],
)
executable('probe', 'probe_main.c', 'probe_protocol.c', probe_firmware, dependencies: keyway)

bank_firmware = custom_target(
    output: 'bank_firmware.c',
    input: 'bank.kw',
    command: compile_firmware + ['--c-array', 'probe_firmware'],
)
executable('bank', 'probe_main.c', 'bank_protocol.c', bank_firmware, dependencies: keyway)

executable(
    'greeter',
    'greeter.c',
    custom_target(
        output: 'greeter_firmware.c',
        input: 'greeter.kw',
        command: compile_firmware + ['--c-array', 'greeter_firmware'],
    ),
    dependencies: keyway,
)

foreach name : [
    'admission_test',
    'batch_test',
    'epoch_test',
    'inbox_test',
    'pace_test',
    'scheduler_test',
    'sender_test',
]
    executable(
        name,
        name + '.c',
        include_directories: private_headers,
        dependencies: [abi, keyway],
    )
endforeach
executable('without_uring', 'without_uring.c', include_directories: private_headers)

executable(
    'lookahead_test',
    'lookahead_test.c',
    worker_rig,
    include_directories: private_headers,
    dependencies: [abi, keyway],
)
