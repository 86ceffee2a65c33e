# The server on the real vfio-pci driver, in a QEMU guest whose PCI device is the Verilated card.

.PHONY: guest test-vfio
guest: all $(CARD_MODEL) $(HAVE_GUEST)
	@ninja -C $(BUILD)/meson --quiet sim/qemu/keyway-qemu-card

test-vfio: guest ## Test --device vfio in a QEMU guest; TESTS chooses, as for test
	pytest sim/qemu/tests $(TESTS)
