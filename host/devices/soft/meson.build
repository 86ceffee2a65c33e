library_sources += files('core.c', 'engine.c', 'parser.c', 'port_wire.c', 'soft.c')
library_sources += files('socket_send.c', 'socket_wire.c')
