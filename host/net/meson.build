library_sources += files('arp.c', 'crc32c.c', 'frame.c', 'tap.c', 'transfer.c', 'uring.c')
library_dependencies += dependency('liburing')
