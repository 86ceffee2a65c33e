# keyway-firmware runs this, and finds it by its own place.
executable(
    'keyway-explain',
    files('capture.c', 'explain.c', 'main.c', 'wording.c'),
    include_directories: private_headers,
    link_with: libkeyway,
    dependencies: [abi, dependency('libpcap'), dependency('zlib')],
    install: true,
    install_dir: 'libexec',
)
