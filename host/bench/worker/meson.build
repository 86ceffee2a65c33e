worker_rig = files('rig.c')

executable(
    'worker-bench',
    'main.c',
    worker_rig,
    include_directories: private_headers,
    link_with: memcached_app,
    link_args: whole_program_args,
    dependencies: [abi, keyway, dependency('libxxhash').partial_dependency(compile_args: true)],
)
