library_sources += files('card.c', 'card_inspection.c', 'device.c', 'image.c', 'link.c', 'route.c')
library_sources += files('dpdk/dpdk.c', 'setup.c')
subdir('soft')
library_sources += files('vfio/dma.c', 'vfio/machine.c', 'vfio/pci.c', 'vfio/vfio.c')
if get_option('sim')
    library_sources += sim_device_sources
    library_dependencies += sim_card
else
    library_sources += files('without_sim.c')
endif
